package console

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"strconv"
	"sync"
)

// policy allows our style sheet and forms, and no script at all.
const policy = "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

//go:embed pages
var files embed.FS

var pages = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(wording).ParseFS(files, "pages/*.html"))
})

// The parts of the console, for the navigation.
const (
	purgeSection = "purge"
	tasksSection = "tasks"
)

// reply is a page or a redirect. Its exported fields are for the templates.
type reply struct {
	page, location string
	// refresh is the seconds after which the browser loads the page again; 0 means never.
	refresh int

	Title, Section string
	Visitor        Visitor
	Problem        *Problem
	Body           any
}

func redirect(location string) *reply { return &reply{location: location} }

func (p *reply) write(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Referrer-Policy", "same-origin")
	if p.location != "" {
		http.Redirect(w, r, p.location, http.StatusSeeOther)
		return
	}
	var page bytes.Buffer
	if err := pages().ExecuteTemplate(&page, p.page+".html", p); err != nil {
		http.Error(w, "the page could not be made: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if p.refresh > 0 {
		w.Header().Set("Refresh", strconv.Itoa(p.refresh))
	}
	if p.Problem != nil {
		w.WriteHeader(p.Problem.Code)
	}
	_, _ = page.WriteTo(w) // It fails only if the browser has left.
}
