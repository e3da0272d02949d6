package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"unicode"
)

// Tokens are the bearer tokens. With neither, whoever can reach the loopback address may do anything.
type Tokens struct {
	// Full may do anything, and Read may only read and dry-run.
	Full, Read string
}

// role is what a request may do. A greater one includes the lesser.
type role int

const (
	stranger role = iota
	reader
	operator
)

func (r role) String() string { return [...]string{"none", "read", "full"}[r] }

// Check refuses tokens that would not guard a server on this address.
func (t Tokens) Check(address string) error {
	host, _, err := net.SplitHostPort(address)
	switch {
	case err != nil:
		return fmt.Errorf("the address to listen on: %w", err)
	case t.Full == "" && !isLoopback(host):
		return fmt.Errorf("%s is not a loopback address, so it needs a token: set SEGPURGE_TOKEN", address)
	case t.Full == "" && t.Read != "":
		return errors.New("a read token guards nothing while anyone may delete: set SEGPURGE_TOKEN too")
	case t.Full != "" && t.Full == t.Read:
		return errors.New("the read token is the same as the full one")
	case strings.ContainsFunc(t.Full+t.Read, unicode.IsSpace):
		return errors.New("a token holds a space or a line break, so no client could send it")
	}
	return nil
}

// roleOf also takes a token as the password of basic authentication, for clients that can send no other.
func (t Tokens) roleOf(r *http.Request) role {
	_, given, _ := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = strings.TrimSpace(token)
	}
	switch {
	case t == Tokens{} || sameToken(given, t.Full):
		return operator
	case sameToken(given, t.Read):
		return reader
	}
	return stranger
}

// sameToken compares digests, so that its time tells nothing of the token, not even the length.
func sameToken(given, token string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return token != "" && subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}
