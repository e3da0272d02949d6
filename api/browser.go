package api

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/segpurge/segpurge/api/console"
)

const (
	sessionCookie = "segpurge_session"
	sessionLength = 12 * time.Hour
)

func (s *Server) mountConsole() {
	(&console.Console{Scheduler: s.scheduler, Guard: consoleGuard{s}, Example: s.config.Example}).Mount(s.mux)
}

// session is a cookie's value: its end, signed with the token. Every scheduler with that token thus accepts it, and a
// new token ends it.
func session(token string, end int64) string {
	mac := hmac.New(sha256.New, []byte(token))
	fmt.Fprintf(mac, "segpurge session 1 until %d", end)
	return fmt.Sprintf("%d.%x", end, mac.Sum(nil))
}

// sessionRole is the role of the token that the browser signed in with.
func (t Tokens) sessionRole(r *http.Request, now time.Time) role {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return stranger
	}
	stated, _, _ := strings.Cut(cookie.Value, ".")
	end, err := strconv.ParseInt(stated, 10, 64)
	signedWith := func(token string) bool { return token != "" && sameToken(cookie.Value, session(token, end)) }
	switch {
	case err != nil || now.Unix() >= end:
		return stranger
	case signedWith(t.Full):
		return operator
	case signedWith(t.Read):
		return reader
	}
	return stranger
}

// sentToSignIn redirects a person who has no session. Programs get their 401: Java's accept text/html, but not XHTML.
func sentToSignIn(x *exchange, r *http.Request) bool {
	if x.role != stranger || console.Open(r.URL.Path) || !strings.Contains(r.Header.Get("Accept"), "application/xhtml+xml") {
		return false
	}
	http.Redirect(x, r, console.SignInURL(r), http.StatusSeeOther)
	return true
}

// consoleGuard gives the console the API's roles, deadline and errors.
type consoleGuard struct{ *Server }

func (g consoleGuard) Visitor(ctx context.Context) console.Visitor {
	x := exchangeOf(ctx)
	return console.Visitor{
		MayRead: x.role >= reader, MayDelete: x.role == operator, SignedIn: x.role != stranger && g.config.Tokens != Tokens{}, Address: x.client,
	}
}

func (g consoleGuard) SignIn(w http.ResponseWriter, r *http.Request, token string) bool {
	if tokens := g.config.Tokens; !sameToken(token, tokens.Full) && !sameToken(token, tokens.Read) {
		return tokens == Tokens{}
	}
	http.SetCookie(w, &http.Cookie{
		Name: sessionCookie, Value: session(token, time.Now().Add(sessionLength).Unix()), Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
		// The form's origin tells of HTTPS also where a proxy ends it.
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
	return true
}

func (consoleGuard) SignOut(w http.ResponseWriter) {
	http.SetCookie(w, &http.Cookie{Name: sessionCookie, Path: "/", MaxAge: -1})
}

func (g consoleGuard) Bound(ctx context.Context, work func(context.Context) (any, error)) (any, error) {
	ctx, stop := g.withDeadline(ctx, nil)
	defer stop()
	return race(ctx, work)
}

func (consoleGuard) Explain(ctx context.Context, err error) *console.Problem {
	reply := ErrorOf(err)
	exchangeOf(ctx).stamp(reply)
	return &console.Problem{Code: reply.Code, Rule: reply.Rule, Message: reply.Message, RequestID: reply.RequestID}
}
