package reference_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/cmd/internal/daemon"
	"github.com/segpurge/segpurge/cmd/internal/reference"
	"github.com/segpurge/segpurge/internal/fixture"
)

var update = flag.Bool("update", false, "write docs/reference.md")

func TestTheReferenceIsCurrent(t *testing.T) {
	path := filepath.Join(fixture.Root(t), "docs", "reference.md")
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(reference.Markdown()), 0o644))
	}
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, reference.Markdown(), string(written), "run go generate ./cmd/internal/reference")
}

func TestEveryFlagOfAServiceHasTheVariableThatThePageSays(t *testing.T) {
	for _, parser := range []*kong.Kong{daemon.Scheduler.Parser(), daemon.Minion.Parser()} {
		for _, flag := range parser.Model.Flags {
			if flag.Name != "help" && flag.Name != "version" {
				require.Equal(t, []string{"SEGPURGE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))}, flag.Envs)
			}
		}
	}
}
