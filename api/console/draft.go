package console

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

const (
	// maxLabelBytes bounds the ticket and the requester's name, which go into the receipt.
	maxLabelBytes = 160
	// faultContext is the characters shown on each side of a fault in the SQL.
	faultContext = 200
)

// options are the task configs that the form offers, each as a field of that name.
var options = []string{
	taskconfig.Force, taskconfig.Erase, taskconfig.HistoryRetention, taskconfig.ForceCommit, taskconfig.Hold, taskconfig.SourceTables,
}

// draft is what the form asks for.
type draft struct {
	Table, Where, Ticket, Requester string
	Options                         taskconfig.Configs
}

func refuse(format string, args ...any) error { return table.Refuse("form", format, args...) }

func readDraft(r *http.Request) draft {
	field := func(name string) string { return strings.TrimSpace(r.PostFormValue(name)) }
	d := draft{
		Table: r.PostFormValue("table"), Ticket: field("ticket"), Requester: field("requester"), Options: taskconfig.Configs{},
		// A browser sends each line break as CRLF, also one inside a literal.
		Where: strings.ReplaceAll(field("where"), "\r\n", "\n"),
	}
	for _, key := range options {
		if value := field(key); value != "" {
			d.Options[key] = value
		}
	}
	return d
}

func (d draft) request() (tasks.Request, error) {
	request := tasks.Request{Table: d.Table, Configs: taskconfig.Configs{taskconfig.Predicate: d.Where}}
	for _, key := range options {
		if value, set := d.Options[key]; set {
			request.Configs[key] = value
		}
	}
	switch {
	case d.Where == "":
		return request, refuse("the WHERE clause is empty")
	case !utf8.ValidString(d.Table + d.Where):
		return request, refuse("the form is not UTF-8")
	case max(len(d.Ticket), len(d.Requester)) > maxLabelBytes || strings.ContainsFunc(d.Ticket+d.Requester, unicode.IsControl):
		return request, refuse("the ticket and your name have at most %d bytes each, and no control character", maxLabelBytes)
	}
	return request, nil
}

// form is the page on which a draft is written.
type form struct {
	draft
	// Parts has two entries for a hybrid table.
	Parts []table.Description
	Fault *fault
}

// fault is the SQL around an error.
type fault struct{ Before, Marked, After string }

// start is the list of tables, or the form once there is a table.
func (c *Console) start(_ http.ResponseWriter, r *http.Request) (*reply, error) {
	name := r.FormValue("table")
	if name == "" {
		names, err := bounded(c, r, c.Scheduler.Tables)
		if err != nil {
			return nil, err
		}
		if len(names) != 1 || r.Form.Has("tables") {
			return &reply{page: "tables", Title: "Pick a table", Section: purgeSection, Body: choicesOf(names)}, nil
		}
		name = names[0]
	}
	f, err := c.formFor(r, draft{Table: name, Where: c.Example})
	return c.showForm(r, f, err), nil
}

type choice struct{ Name, Note string }

// choicesOf offers a hybrid table whole too, as a purge of one half leaves the other's rows.
func choicesOf(names []string) (choices []choice) {
	names = slices.Sorted(slices.Values(names))
	has := func(name string) bool { _, found := slices.BinarySearch(names, name); return found }
	for _, name := range names {
		whole, offline := strings.CutSuffix(name, "_OFFLINE")
		whole = strings.TrimSuffix(whole, "_REALTIME")
		if whole == name || !has(whole+"_OFFLINE") || !has(whole+"_REALTIME") {
			choices = append(choices, choice{Name: name})
			continue
		}
		if offline {
			choices = append(choices, choice{whole, "hybrid, both halves"})
		}
		choices = append(choices, choice{name, "one half only"})
	}
	return choices
}

// edit goes back from a plan to its form.
func (c *Console) edit(_ http.ResponseWriter, r *http.Request) (*reply, error) {
	planned, err := readOrder(r)
	if err != nil {
		return nil, err
	}
	f, err := c.formFor(r, planned.Draft)
	return c.showForm(r, f, err), nil
}

// formFor gives the form even with an error, so that what was typed is not lost.
func (c *Console) formFor(r *http.Request, d draft) (*form, error) {
	parts, err := bounded(c, r, func(ctx context.Context) ([]table.Description, error) {
		names, err := c.Scheduler.Resolve(ctx, d.Table)
		if err != nil {
			return nil, err
		}
		parts := make([]table.Description, len(names))
		for i, name := range names {
			if parts[i], err = c.Scheduler.Describe(ctx, name); err != nil {
				return nil, err
			}
			parts[i].Name = name
		}
		return parts, nil
	})
	return &form{draft: d, Parts: parts}, err
}

func (c *Console) showForm(r *http.Request, f *form, err error) *reply {
	answer := &reply{page: "form", Title: "Delete rows from " + f.Table, Section: purgeSection, Body: f}
	if err != nil {
		answer.Problem = c.Guard.Explain(r.Context(), err)
	}
	if invalid, ok := errors.AsType[*predicate.Error](err); ok {
		answer.Problem.Message, f.Fault = invalid.Message, faultIn(f.Where, invalid.Offset, invalid.Length)
	}
	return answer
}

// faultIn takes its offset and length in bytes.
func faultIn(sql string, offset, length int) *fault {
	if offset < 0 || offset > len(sql) || length <= 0 {
		return nil
	}
	end := offset + min(length, len(sql)-offset)
	before := []rune(sql[:offset])
	if len(before) > faultContext {
		before = append([]rune("…"), before[len(before)-faultContext:]...)
	}
	return &fault{string(before), clip(sql[offset:end]), clip(sql[end:])}
}

func clip(text string) string {
	if runes := []rune(text); len(runes) > faultContext {
		return string(runes[:faultContext]) + "…"
	}
	return text
}
