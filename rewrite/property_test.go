package rewrite

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/codec"
	"github.com/segpurge/segpurge/segment/raw"
	"github.com/segpurge/segpurge/segment/segmenttest"
	"github.com/segpurge/segpurge/segment/stored"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// check runs a property on a fixed seed. -rapid.seed and -rapid.checks on the command line explore further.
func check(t *testing.T, cases int, property func(*rapid.T)) {
	for name, value := range map[string]int{"rapid.seed": 20260101, "rapid.checks": cases} {
		given := func(arg string) bool { return len(arg) > len(name) && arg[1:len(name)+1] == name }
		if !slices.ContainsFunc(os.Args, given) {
			require.NoError(t, flag.Set(name, strconv.Itoa(value)))
		}
	}
	rapid.Check(t, property)
}

func drop(t segmenttest.T, archive []byte, docs *roaring.Bitmap, options Options) []byte {
	t.Helper()
	result, err := Drop(context.Background(), segmenttest.Open(t, archive), docs, options)
	require.NoError(t, err)
	return segmenttest.Bytes(t, result.Archive)
}

// table is each column's cells.
type table map[string][]string

func wantedTable(spec segment.Spec, without *roaring.Bitmap, docs int) table {
	want := table{}
	for i := range spec.Columns {
		c := &spec.Columns[i]
		want[c.Name] = nil
		for doc := range docs {
			if !without.ContainsInt(doc) {
				want[c.Name] = append(want[c.Name], cell(c.Nulls.ContainsInt(doc), rowOf(c, doc), c.Encoding.Storage == segment.NoForward))
			}
		}
	}
	return want
}

// readTable also checks the segment.
func readTable(t segmenttest.T, archive []byte) table {
	t.Helper()
	s, got := segmenttest.Open(t, archive), table{}
	require.NoError(t, s.Check())
	columns, err := s.OpenColumns()
	require.NoError(t, err)
	for _, c := range columns {
		got[c.Name] = nil
		require.NoError(t, c.Scan(nil, func(b *segment.Block) error {
			for doc := b.First; doc < b.End; doc++ {
				var row [][]byte
				for i, end := b.Row(doc); i < end; i++ {
					row = append(row, b.Value(i))
				}
				got[c.Name] = append(got[c.Name], cell(c.Nulls().ContainsInt(doc), row, c.Encoding.Storage == segment.NoForward))
			}
			return nil
		}))
	}
	return got
}

func requireTable(t segmenttest.T, want, got table) {
	t.Helper()
	require.Len(t, got, len(want))
	for name, cells := range want {
		require.Equal(t, len(cells), len(got[name]), name)
		for doc := range cells {
			if cells[doc] != got[name][doc] {
				require.Equal(t, cells[doc], got[name][doc], "column %s, doc %d", name, doc)
			}
		}
	}
}

func keptRowsAreIdentical(sizes []int, columns int) func(*rapid.T) {
	return func(t *rapid.T) {
		spec, docs := drawSpec(t, sizes, columns)
		dropped, before := drawDocs(t, docs), segmenttest.Build(t, spec)
		after := drop(t, before, dropped, Options{Consume: true})
		requireTable(t, wantedTable(spec, dropped, docs), readTable(t, after))

		old, now := segmenttest.Open(t, before), segmenttest.Open(t, after)
		require.NotEqual(t, old.CRC, now.CRC)
		require.Equal(t, []any{old.Name, old.Created, old.Layout}, []any{now.Name, now.Created, now.Layout})
		for i := 0; now.Docs > 0 && i < len(spec.Columns); i++ {
			was, err := old.Column(spec.Columns[i].Name)
			require.NoError(t, err)
			is, err := now.Column(was.Name)
			require.NoError(t, err)
			// Only a dictionary of one empty value changes its form.
			if is.Cardinality == 1 {
				is.Encoding.VarLengthDictionary = was.Encoding.VarLengthDictionary
			}
			require.Equal(t, was.Encoding, is.Encoding)
		}
		require.Equal(t, after, drop(t, before, dropped, Options{Workers: 1}), "the archive depends on more than its input")
	}
}

func TestKeptRowsAreIdentical(t *testing.T) { check(t, 250, keptRowsAreIdentical(smallSizes, 4)) }

func TestKeptRowsAreIdenticalAroundContainerBorders(t *testing.T) {
	check(t, 20, keptRowsAreIdentical(largeSizes, 1))
}

func TestTwoPurgesEqualOneOfBoth(t *testing.T) {
	check(t, 150, func(t *rapid.T) {
		spec, docs := drawSpec(t, smallSizes, 3)
		a, b, before := drawDocs(t, docs), drawDocs(t, docs), segmenttest.Build(t, spec)
		renumbered := roaring.New()
		for doc := range roaring.Values(roaring.AndNot(b, a)) {
			renumbered.Add(doc - uint32(a.Rank(doc)))
		}
		twice := drop(t, drop(t, before, a, Options{}), renumbered, Options{})
		once := drop(t, before, roaring.Or(a, b), Options{})
		requireTable(t, readTable(t, once), readTable(t, twice))

		// But for where raw chunks happen to end, the bytes are the same too.
		first, second := segmenttest.Open(t, once), segmenttest.Open(t, twice)
		for _, info := range first.Columns {
			x, err := first.Column(info.Name)
			require.NoError(t, err)
			y, err := second.Column(info.Name)
			require.NoError(t, err)
			require.Equal(t, []any{x.Min, x.Max, x.Cardinality, x.Entries}, []any{y.Min, y.Max, y.Cardinality, y.Entries})
			for kind := range info.Indexes {
				if kind != segment.Forward || info.HasDictionary {
					require.Equal(t, x.Payload(kind), y.Payload(kind), kind)
				}
			}
		}
	})
}

// plantSecrets gives each of the docs a value that no other has, in every column whose type allows it.
func plantSecrets(t *rapid.T, spec segment.Spec, docs *roaring.Bitmap) (secrets [][]byte) {
	highest := rapid.Bool().Draw(t, "highest")
	for i := range spec.Columns {
		c := &spec.Columns[i]
		if secret := secretOf(c.Type, highest); secret != nil {
			for doc := range roaring.Values(docs) {
				rowOf(c, int(doc))[0] = secret
			}
			secrets = append(secrets, secret, c.Type.AppendText(nil, secret))
		}
	}
	return secrets
}

// unpacked is the archive's files, and the raw chunks within them expanded.
func unpacked(t segmenttest.T, archive []byte) segmenttest.Files {
	files := segmenttest.Unpack(t, archive)
	columns, err := segmenttest.Open(t, archive).OpenColumns()
	require.NoError(t, err)
	for _, c := range columns {
		for chunk := 0; c.Chunks() != nil && c.Chunks().Codec != codec.PassThrough && chunk < c.Chunks().Chunks(); chunk++ {
			cells, err := c.Chunks().Cells(chunk, new(raw.Buffer))
			require.NoError(t, err)
			files[c.Name+" chunk "+strconv.Itoa(chunk)] = cells.Data
		}
	}
	return files
}

func requireGone(t segmenttest.T, secrets [][]byte, before, after []byte) {
	had, has := unpacked(t, before), unpacked(t, after)
	for i, secret := range secrets {
		if isStoredForm := i%2 == 0; isStoredForm {
			require.NotEmpty(t, had.Holding(secret), "the search cannot find the value where it is")
		}
		require.Empty(t, has.Holding(secret))
	}
}

func TestPurgedValueIsInNoByte(t *testing.T) {
	check(t, 150, func(t *rapid.T) {
		spec, docs := drawSpec(t, smallSizes, 3)
		dropped := drawDocs(t, docs)
		dropped.AddInt(docs / 2)
		secrets := plantSecrets(t, spec, dropped)
		before := segmenttest.Build(t, spec)
		requireGone(t, secrets, before, drop(t, before, dropped, Options{}))
	})
}

func TestEditsChangeTheirCellsAloneAndLeaveNoOldValue(t *testing.T) {
	check(t, 200, func(t *rapid.T) {
		spec, docs := drawSpec(t, smallSizes, 3)
		edited := drawDocs(t, docs)
		edited.AddInt(docs / 2)
		changing := spec
		changing.Columns = spec.Columns[:rapid.IntRange(1, len(spec.Columns)).Draw(t, "edited columns")]
		secrets := plantSecrets(t, changing, edited)
		before, want := segmenttest.Build(t, spec), wantedTable(spec, roaring.New(), docs)

		var edits []Edit
		for _, c := range changing.Columns {
			edit, value := Edit{Column: c.Name, Docs: edited, Null: rapid.Bool().Draw(t, "null")}, c.Type.DefaultNull(false)
			if !edit.Null && rapid.Bool().Draw(t, "has a value") {
				value = append([]byte{}, valueOf(c.Type, rapid.IntRange(0, 300).Draw(t, "value"))...)
				edit.Value = value
			}
			for doc := range roaring.Values(edited) {
				want[c.Name][doc] = cell(edit.Null, [][]byte{value}, false)
			}
			edits = append(edits, edit)
		}
		if rapid.Bool().Draw(t, "add a column") {
			nullable := rapid.Bool().Draw(t, "nullable")
			edits = append(edits, Edit{Column: "deleted", Docs: edited, Value: stored.FromBool(true), IfAbsent: &NewColumn{Type: stored.Boolean, Nullable: nullable}})
			for doc := range docs {
				want["deleted"] = append(want["deleted"], cell(nullable && !edited.ContainsInt(doc), [][]byte{stored.FromBool(edited.ContainsInt(doc))}, false))
			}
		}
		result, err := Apply(context.Background(), segmenttest.Open(t, before), edits, Options{Consume: true})
		require.NoError(t, err)
		after := segmenttest.Bytes(t, result.Archive)
		requireTable(t, want, readTable(t, after))
		requireGone(t, secrets, before, after)
	})
}

// The new archive lies partly in the old segment's memory, and the old archive's deflate blocks are in it.
func TestLargeResultOutlivesTheSegmentThatItConsumed(t *testing.T) {
	const docs = 300_000
	spec := segment.Spec{Name: "s", Table: "t", Columns: []segment.ColumnSpec{
		{Name: "distinct", Type: stored.Long}, {Name: "few", Type: stored.Int},
		{Name: "raw", Type: stored.String, Encoding: segment.Encoding{Storage: segment.Raw}},
	}}
	for i := range spec.Columns {
		spec.Columns[i].Nulls = roaring.New()
	}
	for doc := range docs {
		for i, value := range [][]byte{stored.FromLong(int64(7 * doc)), stored.FromInt(int32(doc * doc % 1009)), []byte("row " + strconv.Itoa(doc) + ".")} {
			spec.Columns[i].Values = append(spec.Columns[i].Values, value)
		}
	}
	before, dropped := segmenttest.Build(t, spec), roaring.BitmapOf(123_456)
	old := segmenttest.Open(t, before)
	result, err := Drop(t.Context(), old, dropped, Options{Consume: true})
	require.NoError(t, err)
	require.NoError(t, errors.Join(old.Close(), old.Close()))
	after := segmenttest.Bytes(t, result.Archive)
	requireTable(t, wantedTable(spec, dropped, docs), readTable(t, after))
	require.True(t, bytes.Equal(after, drop(t, before, dropped, Options{Workers: 1})), "the archive depends on more than its input")
}
