package api

import (
	"net/http"
	"strings"
	"testing"
	"time"

	testify "github.com/stretchr/testify/require"
)

func TestASessionLastsUntilItsEndOrANewToken(t *testing.T) {
	tokens, now := Tokens{Full: "full", Read: "read"}, time.Unix(1000, 0)
	for value, want := range map[string]role{
		session("full", 1001): operator,
		session("read", 1001): reader,
		session("full", 1000): stranger,
		session("old", 1001):  stranger,
		"full":                stranger,
		strings.Replace(session("full", 1000), "1000.", "2000.", 1): stranger,
	} {
		r := &http.Request{Header: http.Header{"Cookie": {sessionCookie + "=" + value}}}
		testify.Equal(t, want, tokens.sessionRole(r, now), value)
	}
	unsigned := &http.Request{Header: http.Header{"Cookie": {sessionCookie + "=" + session("", 1001)}}}
	testify.Equal(t, stranger, Tokens{Full: "full"}.sessionRole(unsigned, now))
}
