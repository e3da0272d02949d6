// Package lakejudge drives integration/tools/lake-judge: Iceberg Java and Delta Kernel in one JVM that a whole test
// run shares. It starts on first use, and ends when Stop is called or this process exits.
package lakejudge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/internal/fixture"
)

// Row is one row, by column name. Numbers are json.Number, and a null is nil.
type Row = map[string]any

// Step is what one step of an Iceberg spec did.
type Step struct {
	Op       string
	Files    []string
	Snapshot string
}

// Hit is a file that holds the text searched for, and the places in it that do.
type Hit struct {
	File string
	In   []string
}

var jvm struct {
	sync.Mutex
	process  *exec.Cmd
	requests io.WriteCloser
	replies  *json.Decoder
}

// MakeIceberg creates a table in dir from a spec, which is JSON text or a value to marshal.
func MakeIceberg(t testing.TB, dir string, spec any) []Step {
	t.Helper()
	text, isText := spec.(string)
	if !isText {
		marshalled, err := json.Marshal(spec)
		require.NoError(t, err)
		text = string(marshalled)
	}
	file := filepath.Join(t.TempDir(), "spec.json")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return must[Step](t, "make-iceberg", file, dir)
}

// ReadIceberg returns a table's live rows, in no set order.
func ReadIceberg(t testing.TB, dir string) []Row {
	t.Helper()
	return must[Row](t, "read-iceberg", dir)
}

// ReadIcebergAt returns the live rows of one snapshot.
func ReadIcebergAt(t testing.TB, dir, snapshot string) []Row {
	t.Helper()
	return must[Row](t, "read-iceberg", dir, "--snapshot", snapshot)
}

// ReadDelta returns a table's live rows, in no set order.
func ReadDelta(t testing.TB, dir string) []Row {
	t.Helper()
	return must[Row](t, "read-delta", dir)
}

// ReadDeltaAt returns the live rows of one version.
func ReadDeltaAt(t testing.TB, dir string, version int64) []Row {
	t.Helper()
	return must[Row](t, "read-delta", dir, "--version", strconv.FormatInt(version, 10))
}

// Grep returns the files under dir that hold the text, raw or decoded.
func Grep(t testing.TB, dir, text string) []Hit {
	t.Helper()
	return must[Hit](t, "grep", dir, text)
}

// Ints returns one integer column of the rows. It fails on a null.
func Ints(t testing.TB, rows []Row, column string) []int64 {
	t.Helper()
	values := make([]int64, len(rows))
	for i, row := range rows {
		number, isNumber := row[column].(json.Number)
		require.True(t, isNumber, "%s is %v", column, row[column])
		var err error
		values[i], err = number.Int64()
		require.NoError(t, err)
	}
	return values
}

// Run gives the judge one command, and returns its lines as a JSON array, or the error that it reports.
func Run(t testing.TB, args ...string) (json.RawMessage, error) {
	t.Helper()
	jvm.Lock()
	defer jvm.Unlock()
	if jvm.process == nil {
		require.NoError(t, start(filepath.Join(fixture.Root(t), "integration", "tools", "lake-judge", "lake-judge")))
	}
	require.NoError(t, json.NewEncoder(jvm.requests).Encode(args))
	var reply struct {
		Lines json.RawMessage
		Error string
	}
	require.NoError(t, jvm.replies.Decode(&reply), "lake-judge did not answer: it needs JDK 17 and Maven")
	if reply.Error != "" {
		return nil, errors.New(reply.Error)
	}
	return reply.Lines, nil
}

// Stop ends the JVM and waits for it. Call it from TestMain, after the tests.
func Stop() error {
	jvm.Lock()
	defer jvm.Unlock()
	if jvm.process == nil {
		return nil
	}
	process := jvm.process
	jvm.process = nil
	return errors.Join(jvm.requests.Close(), process.Wait())
}

func start(tool string) error {
	process := exec.Command(tool, "batch")
	process.Stderr = os.Stderr
	requests, err := process.StdinPipe()
	if err != nil {
		return err
	}
	replies, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return fmt.Errorf("start lake-judge: %w", err)
	}
	jvm.process, jvm.requests, jvm.replies = process, requests, json.NewDecoder(replies)
	return nil
}

func must[T any](t testing.TB, args ...string) []T {
	t.Helper()
	lines, err := Run(t, args...)
	require.NoError(t, err)
	decoder := json.NewDecoder(bytes.NewReader(lines))
	decoder.UseNumber()
	var values []T
	require.NoError(t, decoder.Decode(&values))
	return values
}
