// Package judge asks Pinot's own code about segments, through integration/tools/pinot-judge.
//
// A Judge is one JVM that answers one question at a time, and may be shared between goroutines. A test binary needs
// only one:
//
//	func TestMain(m *testing.M) { judge.Main(m) }
//
//	func TestPurge(t *testing.T) {
//		verdict, err := judge.Shared(t).Compare(tableDir, before, after, judge.Docs(3, 8))
//		require.NoError(t, err)
//		require.Empty(t, verdict.Faults)
//	}
//
// Throughout, table is a folder with table.json and schema.json, and a segment is the path of an archive.
package judge

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/segpurge/segpurge/internal/fixture"
)

// ErrPinot marks an exception that Pinot threw, as opposed to a judge that could not be reached.
var ErrPinot = errors.New("pinot failed")

// Judge is a running pinot-judge.
type Judge struct {
	mu      sync.Mutex
	process *exec.Cmd
	asks    io.WriteCloser
	replies *bufio.Reader
}

// Start runs a judge from the repository that holds the working directory. Its first answer waits for the JVM.
func Start() (*Judge, error) {
	root, err := fixture.FindRoot()
	if err != nil {
		return nil, err
	}
	process := exec.Command(filepath.Join(root, "integration", "tools", "pinot-judge", "pinot-judge"), "batch")
	process.Stderr = os.Stderr
	asks, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	replies, err := process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, fmt.Errorf("start pinot-judge: %w", err)
	}
	return &Judge{process: process, asks: asks, replies: bufio.NewReader(replies)}, nil
}

// Close ends the JVM and waits for it.
func (j *Judge) Close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return errors.Join(j.asks.Close(), j.process.Wait())
}

// ask sends one command and decodes its reply. Numbers of no fixed type arrive as json.Number, which keeps all 64 bits.
func ask[Reply any](j *Judge, args ...string) (Reply, error) {
	var reply Reply
	line, err := j.exchange(args)
	if err != nil {
		return reply, fmt.Errorf("pinot-judge %s (it needs JDK 17, Maven and flock): %w", args[0], err)
	}
	var failure struct{ Error string }
	if err := json.Unmarshal(line, &failure); err != nil {
		return reply, fmt.Errorf("pinot-judge %s: %w", args[0], err)
	}
	if failure.Error != "" {
		return reply, fmt.Errorf("%s: %w: %s", args[0], ErrPinot, failure.Error)
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	err = decoder.Decode(&reply)
	return reply, err
}

func (j *Judge) exchange(args []string) ([]byte, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := json.NewEncoder(j.asks).Encode(args); err != nil {
		return nil, err
	}
	for {
		line, err := j.replies.ReadBytes('\n')
		// The JVM and Pinot's libraries print warnings of their own between the replies.
		if err != nil || line[0] == '{' {
			return line, err
		}
	}
}

var shared struct {
	sync.Mutex
	judge *Judge
}

// Shared returns the test binary's one judge, and starts it on first use. It ends with the binary; Main also waits
// for that.
func Shared(t testing.TB) *Judge {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.judge == nil {
		started, err := Start()
		if err != nil {
			t.Fatal(err)
		}
		shared.judge = started
	}
	return shared.judge
}

// CloseShared ends the judge that Shared started, if any. It is for a TestMain with more to do than Main.
func CloseShared() error {
	shared.Lock()
	defer shared.Unlock()
	running := shared.judge
	if running == nil {
		return nil
	}
	shared.judge = nil
	return running.Close()
}

// Main runs the tests, ends the shared judge and exits.
func Main(m *testing.M) {
	status := m.Run()
	if err := CloseShared(); err != nil {
		fmt.Fprintln(os.Stderr, "close pinot-judge:", err)
		status = 1
	}
	os.Exit(status)
}
