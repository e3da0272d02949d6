package receipt

import (
	_ "embed"
	"html/template"
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/segpurge/segpurge/table"
)

//go:embed page.html
var pageSource string

var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("receipt").Funcs(template.FuncMap{
		"number":      humanize.Comma,
		"moment":      func(t time.Time) string { return t.UTC().Format("2 January 2006, 15:04:05 UTC") },
		"unconfirmed": Unconfirmed,
	}).Parse(pageSource))
})

// WriteHTML writes the receipt as one self-contained page, made to be printed.
func (r *Receipt) WriteHTML(w io.Writer) error {
	return page().Execute(w, r)
}

// Unconfirmed picks the replicas that were not seen to serve the new segment.
func Unconfirmed(replicas []table.Replica) []table.Replica {
	var found []table.Replica
	for _, replica := range replicas {
		if !replica.Confirmed {
			found = append(found, replica)
		}
	}
	return found
}
