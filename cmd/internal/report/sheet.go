// Package report writes plans, receipts and the rest for people to read.
package report

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/segpurge/segpurge/table"
)

// sheet collects lines, and lines up the cells of those that follow one another.
type sheet struct {
	text    strings.Builder
	columns *tabwriter.Writer
}

func newSheet() *sheet {
	s := &sheet{}
	s.columns = tabwriter.NewWriter(&s.text, 0, 0, 2, ' ', 0)
	return s
}

func (s *sheet) line(format string, args ...any) {
	fmt.Fprintln(s.columns, Plain(fmt.Sprintf(format, args...)))
}

func (s *sheet) row(cells ...string) {
	for i := range cells {
		cells[i] = Plain(cells[i])
	}
	fmt.Fprintln(s.columns, strings.TrimRight("  "+strings.Join(cells, "\t"), "\t"))
}

// field is a row with a label, left out if it has no value.
func (s *sheet) field(label, value string) {
	if value != "" {
		s.row(label, value)
	}
}

func (s *sheet) each(label string, values []string) {
	for _, value := range values {
		s.line("%s: %s", label, value)
	}
}

func (s *sheet) String() string {
	_ = s.columns.Flush() // A strings.Builder never fails.
	return s.text.String()
}

// Plain keeps text from a table or a server from steering the terminal.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Count gives a number and its noun, such as "1,204 rows".
func Count[N int | int64](n N, noun string) string {
	return number(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

func number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

func size(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04:05 MST")
}

func period(span table.Span) string {
	if span.Start.IsZero() && span.End.IsZero() {
		return ""
	}
	return moment(span.Start) + " to " + moment(span.End)
}

func duration(seconds float64) string {
	if seconds < 1 {
		return "under a second"
	}
	return "about " + time.Duration(seconds*float64(time.Second)).Round(time.Second).String()
}

// unitOf names what a kind of table is made of.
func unitOf(kind table.Kind) string {
	if kind == table.Pinot {
		return "segment"
	}
	return "file"
}
