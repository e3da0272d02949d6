// Package console is the scheduler's pages for people: from a table and a WHERE clause to a receipt.
//
// The pages have no script. A predicate travels only in the bodies of POST requests and their replies, and the
// console keeps no state, so any scheduler of a fleet can answer any page.
package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/segpurge/segpurge/tasks"
)

const (
	signInPath = "/console/sign-in"
	stylePath  = "/console/style.css"

	maxFormBytes = 16 << 20
	// maxOpenFormBytes bounds a form that needs no token.
	maxOpenFormBytes = 16 << 10
)

// Guard is the server around the console. It refuses cross-site requests, and lets a stranger reach only Open paths.
type Guard interface {
	Visitor(ctx context.Context) Visitor
	// SignIn reports whether the token is valid, and if so starts a session.
	SignIn(w http.ResponseWriter, r *http.Request, token string) bool
	SignOut(w http.ResponseWriter)
	// Bound runs work under the request's deadline, and returns by then even if the work has not.
	Bound(ctx context.Context, work func(context.Context) (any, error)) (any, error)
	// Explain classifies an error, and notes it for the request's log line.
	Explain(ctx context.Context, err error) *Problem
}

// Visitor is who sent a request.
type Visitor struct {
	MayRead, MayDelete bool
	// SignedIn is false where there are no tokens, and so no session to end.
	SignedIn bool
	Address  string
}

// Problem is an error as a page shows it.
type Problem struct {
	Code                     int
	Rule, Message, RequestID string
}

// Fault reports whether the scheduler failed, as opposed to turning the request away.
func (p *Problem) Fault() bool { return p.Code >= http.StatusInternalServerError }

// Console serves the pages. It is safe for concurrent use.
type Console struct {
	Scheduler *tasks.Scheduler
	Guard     Guard
	// Example, if set, is the WHERE clause that a new form starts with.
	Example string
}

// Open reports whether a path needs no token.
func Open(path string) bool { return path == signInPath || path == stylePath }

// SignInURL is where to send a browser that has no session. It comes back to the path, without the query.
func SignInURL(r *http.Request) string {
	if r.Method != http.MethodGet || r.URL.Path == "/" {
		return signInPath
	}
	return signInPath + "?next=" + url.QueryEscape(r.URL.EscapedPath())
}

// Mount adds the console's routes: / and those under /console/.
func (c *Console) Mount(mux *http.ServeMux) {
	for pattern, handle := range map[string]handler{
		"GET /{$}":                          c.start,
		"POST /console/edit":                c.edit,
		"POST /console/plan":                c.plan,
		"POST /console/run":                 c.deleting(c.run),
		"GET /console/tasks":                c.list,
		"GET /console/tasks/{task}":         c.task,
		"GET /console/tasks/{task}/cancel":  c.deleting(c.askToCancel),
		"POST /console/tasks/{task}/cancel": c.deleting(c.cancel),
		"POST /console/tasks/{task}/resume": c.deleting(c.resume),
		"GET " + signInPath:                 c.askForToken,
		"POST " + signInPath:                c.signIn,
		"POST /console/sign-out":            c.signOut,
		// These pages answer forms, so their addresses alone lead back to the start.
		"GET /console/": func(http.ResponseWriter, *http.Request) (*reply, error) { return redirect("/"), nil },
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, handle) })
	}
	mux.HandleFunc("GET "+stylePath, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, "pages/style.css") })
}

type handler func(http.ResponseWriter, *http.Request) (*reply, error)

func (c *Console) serve(w http.ResponseWriter, r *http.Request, handle handler) {
	var answer *reply
	err := readForm(w, r)
	if err == nil {
		answer, err = handle(w, r)
	}
	if err != nil {
		answer = &reply{page: "problem", Title: "That did not work", Problem: c.Guard.Explain(r.Context(), err)}
	}
	answer.Visitor = c.Guard.Visitor(r.Context())
	answer.write(w, r)
}

// deleting keeps a page from the read token.
func (c *Console) deleting(handle handler) handler {
	return func(w http.ResponseWriter, r *http.Request) (*reply, error) {
		if !c.Guard.Visitor(r.Context()).MayDelete {
			return &reply{page: "problem", Title: "That needs the full token", Problem: &Problem{
				Code: http.StatusForbidden, Message: "the read token may only read and dry-run",
			}}, nil
		}
		return handle(w, r)
	}
}

func readForm(w http.ResponseWriter, r *http.Request) error {
	limit := int64(maxFormBytes)
	if Open(r.URL.Path) {
		limit = maxOpenFormBytes
	}
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	err := r.ParseForm()
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse("a form may have %d bytes", tooLarge.Limit)
	} else if err != nil {
		return refuse("the form is malformed") // The parser's message would quote it.
	}
	return nil
}

// bounded calls the scheduler under the request's deadline.
func bounded[T any](c *Console, r *http.Request, work func(context.Context) (T, error)) (T, error) {
	result, err := c.Guard.Bound(r.Context(), func(ctx context.Context) (any, error) { return work(ctx) })
	value, _ := result.(T) // There is none after the deadline.
	return value, err
}

func (c *Console) askForToken(_ http.ResponseWriter, r *http.Request) (*reply, error) {
	return &reply{page: "sign-in", Title: "Sign in", Body: localPath(r.FormValue("next"))}, nil
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) (*reply, error) {
	if c.Guard.SignIn(w, r, strings.TrimSpace(r.PostFormValue("token"))) {
		return redirect(localPath(r.PostFormValue("next"))), nil
	}
	answer, err := c.askForToken(w, r)
	answer.Problem = &Problem{Code: http.StatusForbidden, Message: "that is not one of this scheduler's tokens"}
	return answer, err
}

func (c *Console) signOut(w http.ResponseWriter, _ *http.Request) (*reply, error) {
	c.Guard.SignOut(w)
	return redirect(signInPath), nil
}

// localPath keeps a link to the sign-in page from leading on to another site.
func localPath(next string) string {
	parsed, err := url.Parse(next)
	if err != nil {
		return "/"
	}
	return "/" + strings.TrimLeft(parsed.EscapedPath(), "/")
}
