package rewrite

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/segmenttest"
	"github.com/segpurge/segpurge/segment/stored"
)

// The writer is made to drop another doc than the check was told of, which shifts the rows between the two.
func TestCheckCatchesTheWrongRowsInEveryEncoding(t *testing.T) { checkCatchesTheWrongRows(t, false) }

func TestCheckDoesNotTrustTheWritersRuns(t *testing.T) { checkCatchesTheWrongRows(t, true) }

func checkCatchesTheWrongRows(t *testing.T, shareRuns bool) {
	eachTable(t, func(t *testing.T, archive []byte) {
		old := segmenttest.Open(t, archive)
		made, asked := dropping(roaring.BitmapOf(1), old.Docs, nil), dropping(roaring.BitmapOf(uint32(old.Docs-2)), old.Docs, nil)
		if shareRuns {
			asked.runs = made.runs
		}
		w := segment.NewWriter(old.Metadata, old.Docs-1, nil)
		defer w.Close()
		var space segment.Workspace
		defer space.Free()
		for _, info := range old.Columns {
			c := column(t, old, info.Name)
			draft, err := made.apply(context.Background(), c, &space)
			require.NoError(t, err)
			draft.SetNulls(asked.nulls(c.Nulls()))
			err = w.Add(draft, &space, func(now *segment.Column) error { return asked.verify(c, now, &space.Scratch) })
			if info.Cardinality > 1 {
				require.ErrorIs(t, err, segment.ErrFailedCheck, info.Name)
				require.ErrorContains(t, err, "is not what doc")
			}
		}
	})
}

func TestCheckCatchesWrongNullsAndMissedEdits(t *testing.T) {
	old := segmenttest.Open(t, firstOf(t, "spans"))
	none, c := roaring.New(), column(t, old, "errorType")
	editing := func(null bool, docs ...uint32) *change {
		edit := &Edit{Column: c.Name, Docs: roaring.BitmapOf(docs...), Value: []byte("edited"), Null: null}
		return dropping(none, old.Docs, nil).editing(edit)
	}
	for cause, made := range map[string]*change{
		"doc 5 lacks the value":              editing(true, 4),
		"doc 6 is not what doc 6 was":        editing(true, 4, 5, 6),
		"an edited doc's null flag is wrong": editing(false, 4, 5),
	} {
		w := segment.NewWriter(old.Metadata, old.Docs, nil)
		var space segment.Workspace
		draft, err := made.apply(context.Background(), c, &space)
		require.NoError(t, err)
		require.ErrorContains(t, w.Add(draft, &space, func(now *segment.Column) error {
			return editing(true, 4, 5).verify(c, now, &space.Scratch)
		}), cause)
		space.Free()
		w.Close()
	}
	require.ErrorContains(t, editing(true).verifyNulls(roaring.BitmapOf(1, 2), roaring.BitmapOf(1)), "old doc 2 changed its null flag")
}

// FuzzDamagedSegment overwrites bytes of one file of a real segment, and takes the result through every reader.
func FuzzDamagedSegment(f *testing.F) {
	var segments []segmenttest.Files
	for _, table := range []string{"types_v1", "types_indexed", "types_raw", "json", "clp", "noforward", "entrydict", "startree"} {
		segments = append(segments, segmenttest.Unpack(f, drop(f, firstOf(f, table), roaring.FromDense(slices.Repeat([]uint64{0xFFFFFFFFFFFFFFF0}, 9), false), Options{})))
		for i := range 24 {
			f.Add(uint8(len(segments)-1), uint8(i), uint32(i*i*131), []byte{byte(i * 37), '1'})
		}
	}
	f.Fuzz(func(t *testing.T, table, file uint8, offset uint32, damage []byte) {
		files := maps.Clone(segments[int(table)%len(segments)])
		name := slices.Sorted(maps.Keys(files))[int(file)%len(files)]
		files[name] = slices.Clone(files[name])
		copy(files[name][int(offset)%(len(files[name])+1):], damage)
		requireClass := func(err error) {
			require.True(t, err == nil || errors.Is(err, segment.ErrCorrupt) || errors.Is(err, segment.ErrUnsupported), "%v", err)
		}
		s, err := segment.Open(bytes.NewReader(files.Pack(t)), "damaged")
		if requireClass(err); err != nil {
			return
		}
		defer s.Close()
		requireClass(s.Check())
		requireClass(s.Dump(io.Discard))
		if s.Docs == 0 {
			return
		}
		result, err := Drop(context.Background(), s, roaring.BitmapOf(0), Options{})
		if requireClass(err); err == nil {
			require.NoError(t, segmenttest.Open(t, segmenttest.Bytes(t, result.Archive)).Check())
		}
	})
}

// The memory of an old column is used again as soon as the new one has been checked.
func TestNothingIsReadOfAnOldColumnAfterItsCheck(t *testing.T) {
	eachTable(t, func(t *testing.T, archive []byte) {
		rewrite := func(afterCheck func(payload []byte)) []byte {
			old := segmenttest.Open(t, archive)
			change, w := dropping(roaring.BitmapOf(1), old.Docs, nil), segment.NewWriter(old.Metadata, old.Docs-1, nil)
			defer w.Close()
			var space segment.Workspace
			defer space.Free()
			for _, info := range old.Columns {
				c := column(t, old, info.Name)
				draft, err := change.apply(context.Background(), c, &space)
				require.NoError(t, err)
				require.NoError(t, w.Add(draft, &space, func(*segment.Column) error {
					for kind := range c.Indexes {
						afterCheck(c.Payload(kind))
					}
					return nil
				}))
			}
			made, err := w.Finish()
			require.NoError(t, err)
			return segmenttest.Bytes(t, made)
		}
		require.Equal(t, rewrite(func([]byte) {}), rewrite(func(payload []byte) { clear(payload) }))
	})
}

func TestAnIDPastTheDictionaryIsRefusedEvenIfItIsOnlyMoved(t *testing.T) {
	const docs = 20_000
	c := segment.ColumnSpec{Name: "c", Type: stored.Int, Encoding: segment.Encoding{Storage: segment.PackedIDs}}
	for doc := range docs {
		c.Values = append(c.Values, stored.FromInt(int32(doc%3)))
	}
	files := segmenttest.Unpack(t, segmenttest.Build(t, segment.Spec{Name: "s", Table: "t", Columns: []segment.ColumnSpec{c}}))
	indexes := files["s/v3/columns.psf"]
	indexes[len(indexes)-100] = 0xFF
	old := segmenttest.Open(t, files.Pack(t))
	require.ErrorContains(t, old.Check(), "holds id 3 of 3")
	_, err := Drop(context.Background(), old, roaring.BitmapOf(0), Options{})
	require.ErrorIs(t, err, segment.ErrCorrupt)
	require.ErrorContains(t, err, "holds id 3 of 3")
}
