//go:build integration

package docs_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/programs"
)

const pageTimeout = 5 * time.Minute

// session is a reader who types one page into one shell.
type session struct {
	t *testing.T
	// dir is the working folder and the home, and outputs has what each block printed.
	dir, outputs string
	env          []string
	script       strings.Builder
}

func TestCommandsRun(t *testing.T) {
	eachPage(t, func(t *testing.T, p page) {
		if !slices.ContainsFunc(p.blocks, func(b block) bool { return b.has("run") || b.has("output") }) {
			return
		}
		s := newSession(t)
		s.surround(p)
		for _, b := range p.blocks {
			s.add(b)
		}
		err := s.run()
		var printed string
		for _, b := range p.blocks {
			if output, err := os.ReadFile(filepath.Join(s.outputs, b.place)); err == nil {
				printed = string(output)
				t.Logf("%s printed:\n%s", b.place, printed)
			}
			if b.has("output") && err == nil {
				require.Empty(t, firstMissingLine(b.text, printed), b.place)
			}
		}
		require.NoError(t, err)
	})
}

func newSession(t *testing.T) *session {
	s := &session{t: t, dir: t.TempDir(), outputs: t.TempDir()}
	path := filepath.Dir(programs.Path(t, "segpurge")) + string(os.PathListSeparator) + os.Getenv("PATH")
	s.env = []string{"HOME=" + s.dir, "PATH=" + path, "SEGPURGE_YES=true", "AWS_EC2_METADATA_DISABLED=true"}
	s.save(".curlrc", "fail-with-body\n")
	s.script.WriteString("set -eu -o pipefail\n")
	return s
}

func (s *session) save(name, text string) {
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o600))
}

func (s *session) add(b block) {
	output, status := filepath.Join(s.outputs, b.place), cmp.Or(b.setting("exit"), "0")
	switch {
	case b.setting("file") != "":
		s.save(b.setting("file"), b.text)
	case b.has("run") && status == "0":
		fmt.Fprintf(&s.script, "{\n%s} >%q 2>&1\n", b.text, output)
	case b.has("run"):
		fmt.Fprintf(&s.script, "set +e; (set -e\n%s) >%q 2>&1; ended=$?; set -e\n", b.text, output)
		fmt.Fprintf(&s.script, "[ $ended = %s ] || { echo %s ended with $ended; exit 1; }\n", status, b.place)
	}
}

func (s *session) run() error {
	ctx, stop := context.WithTimeout(s.t.Context(), pageTimeout)
	defer stop()
	bash := exec.CommandContext(ctx, "bash", "-c", s.script.String())
	bash.Dir, bash.Env, bash.WaitDelay = s.dir, s.env, time.Second
	if output, err := bash.CombinedOutput(); err != nil {
		return fmt.Errorf("the last block above failed: %w\n%s", err, output)
	}
	return nil
}

// firstMissingLine is empty if the lines that a page shows were printed, in their order.
func firstMissingLine(shown, printed string) string {
	squeeze := func(line string) string { return strings.Join(strings.Fields(line), " ") }
	rest := strings.Split(printed, "\n")
	for line := range strings.Lines(shown) {
		if line = squeeze(line); line == "" || line == "…" {
			continue
		}
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*") + "$")
		at := slices.IndexFunc(rest, func(line string) bool { return pattern.MatchString(squeeze(line)) })
		if at < 0 {
			return line
		}
		rest = rest[at+1:]
	}
	return ""
}

func TestStaleOutputIsFound(t *testing.T) {
	const printed = "Plan\n  Rows  246 to delete\n  Asked  today\n"
	require.Empty(t, firstMissingLine("Plan\n…\nAsked …\n", printed))
	require.Equal(t, "Rows 24", firstMissingLine("Rows 24\n", printed))
	require.Equal(t, "Plan", firstMissingLine("Asked today\nPlan\n", printed))
}
