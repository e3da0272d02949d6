//go:build integration && linux

// Package limits_test gives the real program input that is past each limit, under the kernel's caps on its memory and
// processor time.
package limits_test

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/lake/delta"
	"github.com/segpurge/segpurge/lake/delta/deltatest"
	"github.com/segpurge/segpurge/lake/iceberg"
	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/lake/puffin"
	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/predicate/keyfile"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/archive"
	"github.com/segpurge/segpurge/segment/segmenttest"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

const (
	memoryCap    = 1 << 30
	processorCap = 20 * time.Second
)

func TestMain(m *testing.M) { programs.Main(m) }

// refusal runs segpurge, which must refuse and name the cause.
func refusal(t *testing.T, cause string, args ...string) {
	t.Helper()
	const refused = 2
	p := programs.StartCapped(t, memoryCap, processorCap, "segpurge", args...)
	p.Wait(t, refused)
	require.Contains(t, p.Stderr(), cause)
}

func save(t *testing.T, name string, content []byte) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// hollow makes a large file that takes no room.
func hollow(t *testing.T, path, head string, size int64, tail []byte) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.Create(path)
	require.NoError(t, err)
	defer file.Close()
	_, err = file.WriteString(head)
	require.NoError(t, err)
	_, err = file.WriteAt(tail, size)
	require.NoError(t, err)
	return path
}

// bomb is a small gzip file that unpacks to more than size.
func bomb(t *testing.T, size int) []byte {
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	_, err := w.Write(bytes.Repeat([]byte(" "), 1<<20))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return bytes.Repeat(member.Bytes(), size>>20+1)
}

func countSpans(t *testing.T, more ...string) []string {
	store, tables := fixture.PinotTable(t, "spans")
	return append([]string{"count", "--store", store, "--tables", tables, "--table", "spans"}, more...)
}

func TestPredicates(t *testing.T) {
	for cause, sql := range map[string]string{
		"128 MiB":                         strings.Repeat(" ", predicate.MaxLength) + "statusCode = 1",
		strconv.Itoa(predicate.MaxDepth):  strings.Repeat("(", predicate.MaxTokens/2),
		strconv.Itoa(predicate.MaxTokens): strings.Repeat("statusCode = 1 OR ", predicate.MaxTokens),
		strconv.Itoa(predicate.MaxKeys):   "statusCode IN (" + strings.Repeat("1,", predicate.MaxKeys) + "1)",
	} {
		t.Run(cause, func(t *testing.T) {
			configs, err := json.Marshal(taskconfig.Configs{taskconfig.Predicate: sql})
			require.NoError(t, err)
			refusal(t, cause, countSpans(t, "--config", save(t, "configs.json", configs))...)
		})
	}
}

func TestKeyFiles(t *testing.T) {
	for cause, file := range map[string]string{
		strconv.Itoa(taskconfig.MaxKeyFileBytes): hollow(t, filepath.Join(t.TempDir(), "keys.csv"), "userId\n", taskconfig.MaxKeyFileBytes, []byte("a")),
		strconv.Itoa(predicate.MaxKeys):          save(t, "keys.csv", []byte("statusCode\n"+strings.Repeat("1\n", predicate.MaxKeys+1))),
		"1024 MiB":                               save(t, "keys.csv.gz", bomb(t, keyfile.MaxTextSize)),
	} {
		t.Run(cause, func(t *testing.T) { refusal(t, cause, countSpans(t, "--keys", file)...) })
	}
}

// declaring is an archive of headers alone.
func declaring(t *testing.T, count int, name string, size int64) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	for i := range count {
		require.NoError(t, tar.NewWriter(zipped).WriteHeader(&tar.Header{Name: strings.ReplaceAll(name, "#", strconv.Itoa(i)), Size: size}))
	}
	require.NoError(t, zipped.Close())
	return out.Bytes()
}

func TestSegments(t *testing.T) {
	claiming := func(docs int) []byte {
		files := segmenttest.Unpack(t, segmenttest.Read(t, fixture.Path(t, "pinot/store/spans/spans_0.tar.gz")))
		const metadata = "spans_0/v3/metadata.properties"
		files[metadata] = bytes.ReplaceAll(files[metadata], []byte("ocs = 3000"), fmt.Append(nil, "ocs = ", docs))
		return files.Pack(t)
	}
	for cause, content := range map[string][]byte{
		strconv.Itoa(archive.MaxEntries): declaring(t, archive.MaxEntries+1, "s/#", 0),
		"32 GiB":                         declaring(t, 1, "s/v3/columns.psf", archive.MaxUnpackedSize+1),
		"64 MiB":                         declaring(t, 1, "s/v3/metadata.properties", segment.MaxMetadataSize+1),
		"leaves the segment":             declaring(t, 1, "s/../../x", 0),
		strconv.Itoa(segment.MaxDocs):    claiming(segment.MaxDocs + 1),
		"corrupt":                        claiming(segment.MaxDocs),
	} {
		t.Run(cause, func(t *testing.T) { refusal(t, cause, "dump", save(t, "s.tar.gz", content)) })
	}
}

func TestATableConfig(t *testing.T) {
	store, tables := fixture.PinotTable(t, "spans")
	hollow(t, filepath.Join(tables, "spans", "table.json"), "{", 2*memoryCap, []byte("}"))
	refusal(t, strconv.Itoa(pinot.MaxConfigSize), "count", "--store", store, "--tables", tables, "--table", "spans", "--where", "statusCode = 1")
}

func TestATablesNameStaysInItsStore(t *testing.T) {
	store, _ := fixture.PinotTable(t, "spans")
	inner := filepath.Join(store, "inner")
	require.NoError(t, os.Mkdir(inner, 0o700))
	for _, name := range []string{"../spans", filepath.Join(store, "spans"), ".."} {
		refusal(t, "not found", "count", "--store", inner, "--append-only", "--table", name, "--where", "statusCode = 1")
	}
}

func TestLakeFiles(t *testing.T) {
	footer := func(size int, rest string) []byte {
		return append(binary.LittleEndian.AppendUint32(nil, uint32(size)), rest...)
	}
	countDelta := func(t *testing.T, limit int, key string, size int64, tail []byte) {
		people := deltatest.Create(t, deltatest.Spec{})
		people.Append("", 0, 5)
		hollow(t, filepath.Join(people.Dir, key), "PAR1", size, tail)
		refusal(t, strconv.Itoa(limit), "count", "--delta", people.Dir, "--where", "id = 1")
	}
	t.Run("Delta action", func(t *testing.T) {
		countDelta(t, delta.MaxActionBytes, deltatest.CommitKey(2), 2*memoryCap, []byte("\n"))
	})
	t.Run("Parquet footer", func(t *testing.T) {
		countDelta(t, parquetfile.MaxFooterBytes, "part-0.parquet", 2*memoryCap, footer(memoryCap, "PAR1"))
	})
	t.Run("Puffin footer", func(t *testing.T) {
		file := hollow(t, filepath.Join(t.TempDir(), "a.puffin"), "PFA1", 2*memoryCap, footer(memoryCap, "\x00\x00\x00\x00PFA1"))
		refusal(t, strconv.Itoa(puffin.MaxFooterBytes), "puffin", file)
	})
	for name, write := range map[string]func(path string){
		"v1.metadata.json":    func(path string) { hollow(t, path, "{", iceberg.MaxMetadataBytes, []byte("}")) },
		"v1.gz.metadata.json": func(path string) { hollow(t, path, "", 0, bomb(t, iceberg.MaxMetadataBytes)) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write(filepath.Join(dir, "metadata", name))
			refusal(t, strconv.Itoa(iceberg.MaxMetadataBytes), "count", "--iceberg", dir, "--table", filepath.Base(dir), "--where", "id = 1")
		})
	}
}
