package console

import (
	"fmt"
	"html/template"
	"net/url"
	"reflect"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/segpurge/segpurge/tasks"
)

// wording is how the templates write values.
var wording = template.FuncMap{
	"number":     number,
	"count":      count,
	"size":       func(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) },
	"moment":     moment,
	"duration":   duration,
	"sentence":   sentence,
	"warning":    warningOf,
	"exactly":    exactly,
	"short":      shortName,
	"receiptURL": receiptURL,
	"taskURL":    taskURL,
	"state":      stateOf,
}

// number takes an integer of any size.
func number(n any) string { return humanize.Comma(reflect.ValueOf(n).Int()) }

func count(n any, noun string) string {
	return number(n) + " " + english.PluralWord(int(min(reflect.ValueOf(n).Int(), 2)), noun, "")
}

func moment(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") }

func duration(seconds float64) string {
	switch {
	case seconds < 1:
		return "< 1 s"
	case seconds < 90:
		return fmt.Sprintf("%.0f s", seconds)
	case seconds < 90*60:
		return fmt.Sprintf("%.0f min", seconds/60)
	}
	return fmt.Sprintf("%.1f h", seconds/3600)
}

// sentence closes a message, and gives it a capital unless it starts with what may be a name.
func sentence(message string) string {
	if !strings.HasSuffix(message, "?") {
		message = strings.TrimSuffix(message, ".") + "."
	}
	word, _, _ := strings.Cut(message, " ")
	if !strings.Contains(" a all an cannot could earlier every it no nothing only some that the these this ", " "+word+" ") {
		return message
	}
	first, size := utf8.DecodeRuneInString(message)
	return string(unicode.ToUpper(first)) + message[size:]
}

type warning struct{ Code, Text string }

func warningOf(line string) warning {
	if code, text, found := strings.Cut(line, "] "); found && strings.HasPrefix(code, "[") {
		return warning{code[1:], text}
	}
	return warning{Text: line}
}

// exactly is the pattern of an input that takes only this text, between any spaces.
func exactly(text string) string {
	var pattern strings.Builder
	for _, r := range text {
		fmt.Fprintf(&pattern, `\u{%x}`, r)
	}
	return `\s*` + pattern.String() + `\s*`
}

func shortName(task string) string { return strings.TrimPrefix(task, tasks.NamePrefix) }

func taskURL(task string) string {
	return "/console/tasks/" + url.PathEscape(tasks.NamePrefix+shortName(task))
}

// state is a task's state in plain words, and the class that colours it.
type state struct{ Word, Tone string }

func stateOf(status *tasks.Status) state {
	switch {
	case status.State == tasks.Completed:
		return state{"Done", "good"}
	case status.State == tasks.Failed:
		return state{"Incomplete", "bad"}
	case status.State == tasks.Aborted:
		return state{"Cancelled", "plain"}
	case status.State == tasks.Stopping:
		return state{"Cancelling", "warn"}
	case !status.NextRun.IsZero():
		return state{"Standing", "plain"}
	case status.State == tasks.InProgress && status.Waiting == "":
		return state{"Running", "busy"}
	}
	return state{"Waiting", "warn"}
}

// receiptURL is the API's route for the JSON. The page has the same with .html.
func receiptURL(task string) string { return "/purges/" + url.PathEscape(task) + "/receipt" }
