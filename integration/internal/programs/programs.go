// Package programs builds segpurge, scheduler and minion once for a test binary, and runs them as a user would.
// TestMain must call Remove.
package programs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/internal/fixture"
)

// patience bounds every wait for a program.
const patience = 3 * time.Minute

var built struct {
	sync.Mutex
	dir string
}

// Remove deletes the programs that were built.
func Remove() error { return os.RemoveAll(built.dir) }

// Path builds one of ours on first use. Any other program is looked for on PATH.
func Path(t testing.TB, name string) string {
	t.Helper()
	root := fixture.Root(t)
	if _, err := os.Stat(filepath.Join(root, "cmd", name)); err != nil {
		return name
	}
	built.Lock()
	defer built.Unlock()
	if built.dir == "" {
		var err error
		built.dir, err = os.MkdirTemp("", "segpurge-programs-")
		require.NoError(t, err)
	}
	program := filepath.Join(built.dir, name)
	if _, err := os.Stat(program); err != nil {
		build := exec.CommandContext(t.Context(), "go", "build", "-tags=integration", "-ldflags=-w", "-buildvcs=false", "-o", program, "./cmd/"+name)
		build.Dir = root
		output, err := build.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	return program
}

// Process is a program that was started. It is killed when the test ends.
type Process struct {
	command        *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

type output struct {
	sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.Lock()
	defer o.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.Lock()
	defer o.Unlock()
	return o.text.String()
}

// Start runs a program in a new folder, which is also its home. Of the test's environment it gets only PATH.
func Start(t testing.TB, env []string, name string, args ...string) *Process {
	t.Helper()
	p := &Process{command: exec.CommandContext(context.WithoutCancel(t.Context()), Path(t, name), args...), ended: make(chan struct{})}
	p.command.Dir, p.command.Stdout, p.command.Stderr = t.TempDir(), &p.stdout, &p.stderr
	p.command.Env = append([]string{"HOME=" + p.command.Dir, "PATH=" + os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true"}, env...)
	require.NoError(t, p.command.Start())
	go func() {
		defer close(p.ended)
		_ = p.command.Wait() // Wait reports the status.
	}()
	t.Cleanup(func() {
		p.Signal(t, syscall.SIGKILL)
		if <-p.ended; t.Failed() {
			t.Logf("%s wrote:\n%s", name, p.Stderr())
		}
	})
	return p
}

// Run runs a program that must end with this status, and returns its stdout.
func Run(t testing.TB, status int, env []string, name string, args ...string) string {
	t.Helper()
	p := Start(t, env, name, args...)
	p.Wait(t, status)
	return p.Stdout()
}

// Stdout is what the process has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is what the process has logged so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Signal signals the process, if it still runs.
func (p *Process) Signal(t testing.TB, signal os.Signal) {
	if err := p.command.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		require.NoError(t, err)
	}
}

// Wait requires the process to end with this status.
func (p *Process) Wait(t testing.TB, status int) {
	t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		require.Fail(t, fmt.Sprint(p.command.Args, " did not end"))
	}
	require.Equal(t, status, p.command.ProcessState.ExitCode(), "%v", p.command.Args)
}

// Until waits for a condition, and fails if the process ends first.
func (p *Process) Until(t testing.TB, met func() bool) {
	t.Helper()
	for deadline := time.After(patience); !met(); {
		select {
		case <-p.ended:
			require.Fail(t, fmt.Sprint(p.command.Args, " ended"))
		case <-deadline:
			require.Fail(t, fmt.Sprint("gave up waiting on ", p.command.Args))
		case <-time.After(20 * time.Millisecond):
		}
	}
}
