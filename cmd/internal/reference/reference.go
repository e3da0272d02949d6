// Package reference makes docs/reference.md from the flags, the routes and the task configs.
package reference

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/danielgtaylor/huma/v2"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/cmd/internal/cli"
	"github.com/segpurge/segpurge/cmd/internal/daemon"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

//go:generate go test . -update

const introduction = `# Reference

This page is generated from the code, by ` + "`go generate ./cmd/internal/reference`" + `.

Every flag has a variable: ` + "`--max-rows` is `SEGPURGE_MAX_ROWS`" + `. Give secrets that way, as other users of a machine can read
its command lines. A flag wins over its variable, and a place (` + "`--store`, `--controller`, `--iceberg`, `--delta` or `--scheduler`" + `)
on the command line replaces all those in the environment. In a flag that may be repeated, but ` + "`--set`" + `, a comma also separates values.

| Exit status | Meaning |
|---|---|
| 0 | Done and verified |
| 1 | Failed or incomplete |
| 2 | Refused before anything changed |

Results go to stdout, and progress and messages to stderr. With ` + "`--json`" + `, stdout has one document: the result, or else
` + "`{\"exitStatus\", \"error\", \"rule\"}`. Commands that print JSON lines then print one array." + `
`

type page struct{ strings.Builder }

func (p *page) heading(format string, args ...any) { fmt.Fprintf(p, "\n"+format+"\n", args...) }

func (p *page) table(columns ...string) {
	p.WriteString("\n")
	p.row(columns...)
	p.WriteString(strings.Repeat("|---", len(columns)) + "|\n")
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		p.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	p.WriteString("|\n")
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

// Markdown gives the whole page.
func Markdown() string {
	p := &page{}
	p.WriteString(introduction)
	root := cli.Parser().Model.Node
	p.commands(root)
	p.flags(append(slices.Clone(root.Children), daemon.Scheduler.Parser().Model.Node, daemon.Minion.Parser().Model.Node))
	p.routes()
	p.configs()
	return p.String()
}

func (p *page) commands(root *kong.Node) {
	p.heading("## Commands")
	p.table("Command", "What it does")
	for _, command := range root.Children {
		usage, help := "segpurge "+command.Name, command.Help
		for _, argument := range command.Positional {
			usage, help = usage+" "+argument.Summary(), help+" "+code(argument.Name)+": "+argument.Help
		}
		p.row(code(usage), help)
	}
	for _, flag := range root.Flags {
		p.row(code("segpurge --"+flag.Name), flag.Help)
	}
	for _, service := range []daemon.Program{daemon.Scheduler, daemon.Minion} {
		model := service.Parser().Model
		p.row(code(model.Name), model.Help)
	}
}

// flags lists each flag once, under its group, with the commands and programs that take it.
func (p *page) flags(nodes []*kong.Node) {
	type described struct{ flag, fallback, help string }
	groups, takenBy := map[string][]described{}, map[described][]string{}
	var order []string
	for _, node := range nodes {
		for _, flag := range node.Flags {
			if flag.Hidden || flag.Name == "help" {
				continue
			}
			d := described{strings.TrimSuffix("--"+flag.Name+" "+flag.PlaceHolder, " "), flag.Default, flag.Help}
			group := cmp.Or(flag.Group, &kong.Group{Title: "Other"}).Title
			if groups[group] == nil {
				order = append(order, group)
			}
			if takenBy[d] = append(takenBy[d], node.Name); len(takenBy[d]) == 1 {
				groups[group] = append(groups[group], d)
			}
		}
	}
	p.heading("## Flags")
	last := []string{"S3", "Other"}
	for _, group := range append(slices.DeleteFunc(order, func(group string) bool { return slices.Contains(last, group) }), last...) {
		p.heading("### %s", group)
		p.table("Flag", "Default", "Taken by", "Meaning")
		for _, d := range groups[group] {
			p.row(code(d.flag), code(d.fallback), strings.Join(takenBy[d], ", "), d.help)
		}
	}
}

func (p *page) routes() {
	p.heading("## Routes")
	p.heading("`/openapi.json` has the shape of each body and reply. The full token may do all that the read token may.")
	p.table("Route", "Query", "Token", "What it does")
	paths := api.OpenAPI().Paths
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		item := paths[path]
		for _, op := range slices.DeleteFunc([]*huma.Operation{item.Get, item.Post, item.Put, item.Delete}, func(op *huma.Operation) bool { return op == nil }) {
			var query []string
			for _, parameter := range op.Parameters {
				if parameter.In == "query" {
					query = append(query, code(parameter.Name))
				}
			}
			p.row(code(op.Method+" "+path), strings.Join(query, ", "), fmt.Sprint(op.Extensions[api.TokenExtension]), op.Summary)
		}
	}
	p.row(code("GET /healthz"), "", "none", "200 if Redis answers, and otherwise 503")
	p.row(code(api.ReadinessRoute), "", "read", "On a minion: how far it has come with a snapshot's deletion vectors")
	p.row(code("GET /metrics"), "", "read", "Prometheus series")
	p.row(code("GET /openapi.json"), "", "read", "The OpenAPI document")
	p.row(code("/queues/"), "", "read", "The queue dashboard. Changing anything there needs the full token")
}

func (p *page) configs() {
	p.heading("## Task configs")
	p.heading("A request chooses its rows in one way. Values may be JSON strings, numbers or booleans.")
	p.table("Key", "Chooses rows by", "Default", "Meaning")
	for _, key := range taskconfig.Reference {
		p.row(code(key.Name), string(key.Way), key.Default, key.Meaning)
	}
}
