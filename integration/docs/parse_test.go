//go:build integration

package docs_test

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/internal/fixture"
)

// unknown stands for the value of a variable that a page does not set, and for a command's output.
const unknown = "1"

var (
	ourPrograms = []string{"segpurge", "scheduler", "minion"}
	// ourCommand tells a block of commands from one of output, where no fence names the language.
	ourCommand = regexp.MustCompile(`(?m)^(\w+=\S* +)*((segpurge|go) +[a-z-]|(scheduler|minion) +-)`)
)

func (b block) isShell() bool {
	return b.has("sh") || b.has("bash") || b.has("shell") || len(b.words) == 0 && ourCommand.MatchString(b.text)
}

func TestCommandsParse(t *testing.T) {
	eachPage(t, func(t *testing.T, p page) {
		reader := &scriptReader{t: t}
		for _, b := range p.blocks {
			if b.isShell() && !b.has("run") {
				require.NoError(t, reader.check(b.text), b.place)
			}
		}
	})
}

func TestMistakesInCommandsAreFound(t *testing.T) {
	for script, complaint := range map[string]string{
		`if true; then segpurge run --wher "a = 1" | cat; fi`:   "unknown flag --wher",
		`echo "$(segpurge status a b)"`:                         "unexpected argument b",
		"export SEGPURGE_REDIS=a\nSEGPURGE_HOLD=soon scheduler": "expected duration",
		`minion --store a &`:                                    "missing flags: --redis",
		`go test -tags integration ./integration/absent/...`:    "no such file",
		`segpurge count --where "a = 1`:                         "closing quote",
	} {
		require.ErrorContains(t, (&scriptReader{t: t}).check(script), complaint)
	}
}

// scriptReader follows a page's commands without running them.
type scriptReader struct {
	t        *testing.T
	exported []string
}

func (r *scriptReader) check(script string) error {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return err
	}
	var failures []error
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.DeclClause:
			if node.Variant.Value == "export" {
				r.exported = append(r.exported, r.variables(node.Args)...)
			}
		case *syntax.CallExpr:
			failures = append(failures, r.checkCall(node))
		}
		return true
	})
	return errors.Join(failures...)
}

func (r *scriptReader) checkCall(call *syntax.CallExpr) error {
	if len(call.Args) == 0 {
		return nil
	}
	switch program := filepath.Base(call.Args[0].Lit()); {
	case slices.Contains(ourPrograms, program):
		return programs.Parse(r.t, slices.Concat(r.exported, r.variables(call.Assigns)), append([]string{program}, r.words(call.Args[1:]...)...))
	case program == "go":
		for _, word := range r.words(call.Args...) {
			if !strings.HasPrefix(word, "./") {
				continue
			}
			if _, err := os.Stat(filepath.Join(fixture.Root(r.t), strings.TrimSuffix(word, "..."))); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *scriptReader) variables(assignments []*syntax.Assign) (env []string) {
	for _, assignment := range assignments {
		if assignment.Name != nil && assignment.Value != nil {
			env = append(env, assignment.Name.Value+"="+strings.Join(r.words(assignment.Value), " "))
		}
	}
	return env
}

func (r *scriptReader) words(words ...*syntax.Word) []string {
	exported := expand.ListEnviron(r.exported...)
	fields, err := expand.Fields(&expand.Config{
		Env: expand.FuncEnviron(func(name string) string {
			if name == "IFS" {
				return ""
			}
			return cmp.Or(exported.Get(name).Str, unknown)
		}),
		CmdSubst: func(w io.Writer, _ *syntax.CmdSubst) error {
			_, err := io.WriteString(w, unknown)
			return err
		},
	}, words...)
	require.NoError(r.t, err)
	return fields
}
