package cli_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/tasks/receipt"
)

// In the spans fixture, this matches 444 rows of the first segment and 1,542 of all four.
const busyTenant = "tenantId = 'tenant-0'"

// session is segpurge at a terminal, with its stdout kept apart.
type session struct {
	t        *testing.T
	command  *exec.Cmd
	keyboard *os.File
	stdout   bytes.Buffer
	mu       sync.Mutex
	screen   []byte
}

type spans struct{ store, tables, home string }

func newSpans(t *testing.T) spans {
	t.Parallel()
	store, tables := fixture.PinotTable(t, "spans")
	return spans{store, tables, t.TempDir()}
}

func (s spans) command(t *testing.T, verb string, more ...string) *exec.Cmd {
	args := []string{verb, "--store", s.store, "--tables", s.tables, "--table", "spans", "--where", busyTenant}
	command := exec.CommandContext(t.Context(), "segpurge", append(args, more...)...)
	command.Env = []string{"HOME=" + s.home}
	return command
}

func (s spans) matches(t *testing.T) string {
	out, err := s.command(t, "count").Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(out))
}

func (s spans) run(t *testing.T, more ...string) *session {
	at := &session{t: t, command: s.command(t, "run", append(more, "--json")...)}
	at.command.Stdout = &at.stdout
	var err error
	at.keyboard, err = pty.StartWithSize(at.command, &pty.Winsize{Rows: 50, Cols: 200})
	require.NoError(t, err)
	t.Cleanup(func() { at.keyboard.Close() })
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := at.keyboard.Read(buffer)
			if err != nil {
				return
			}
			at.mu.Lock()
			at.screen = append(at.screen, buffer[:n]...)
			at.mu.Unlock()
		}
	}()
	return at
}

func (s *session) expect(text string) {
	s.t.Helper()
	var screen string
	for deadline := time.Now().Add(time.Minute); !strings.Contains(screen, text); time.Sleep(5 * time.Millisecond) {
		require.True(s.t, time.Now().Before(deadline), "%q never came:\n%s", text, screen)
		s.mu.Lock()
		screen = string(s.screen)
		s.mu.Unlock()
	}
}

func (s *session) press(keys string) {
	_, err := s.keyboard.WriteString(keys)
	require.NoError(s.t, err)
}

func (s *session) end(status int) (filed receipt.Receipt) {
	s.t.Helper()
	_ = s.command.Wait() // The status is checked next.
	require.Equal(s.t, status, s.command.ProcessState.ExitCode(), s.stdout.String())
	require.NoError(s.t, json.Unmarshal(s.stdout.Bytes(), &filed))
	return filed
}

func TestOnlyAYesDeletes(t *testing.T) {
	table := newSpans(t)
	for _, keys := range []string{"\n", "no\n", "yep\n", "\x04", "\x03"} {
		at := table.run(t)
		at.expect("Delete 1,542 rows from spans_OFFLINE? There is no undo. [y/N]")
		at.press(keys)
		at.end(2)
	}
	require.Equal(t, "1542", table.matches(t))

	at := table.run(t)
	at.expect("[y/N]")
	at.press("Yes\n")
	require.EqualValues(t, 1542, at.end(0).RowsPurged)
	require.Equal(t, "0", table.matches(t))
}

func TestACountThatGrewIsAskedAgain(t *testing.T) {
	for answer, want := range map[string]struct {
		status int
		left   string
	}{"y": {0, "0"}, "n": {2, "1542"}} {
		t.Run(answer, func(t *testing.T) {
			table, aside := newSpans(t), t.TempDir()
			move := func(from, to string) {
				for _, name := range []string{"spans_1.tar.gz", "spans_2.tar.gz", "spans_3.tar.gz"} {
					require.NoError(t, os.Rename(filepath.Join(from, name), filepath.Join(to, name)))
				}
			}
			move(filepath.Join(table.store, "spans"), aside)
			at := table.run(t)
			at.expect("Delete 444 rows")
			move(aside, filepath.Join(table.store, "spans"))
			at.press("y\n")
			at.expect("grown far past the plan, to 1,542 rows")
			require.Equal(t, "1542", table.matches(t), "nothing goes before the second answer")
			at.press(answer + "\n")
			at.end(want.status)
			require.Equal(t, want.left, table.matches(t))
		})
	}
}

func TestCtrlCCancelsAndPrintsTheReceipt(t *testing.T) {
	table := newSpans(t)
	at := table.run(t, "--yes", "--hold", "1h")
	at.expect("0 rows purged, waiting: held until")
	at.press("\x03")
	require.Equal(t, receipt.Cancelled, at.end(1).Result)
	require.Equal(t, "1542", table.matches(t))
}
