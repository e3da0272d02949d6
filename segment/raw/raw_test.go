package raw

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/segment/codec"
	"github.com/segpurge/segpurge/segment/stored"
)

var cells = []string{"ab", "", strings.Repeat("huge", 10), "c", "de"}

func write(t testing.TB, format Format, width int, cells []string) []byte {
	w := NewWriter(nil, format, width, 1)
	for _, cell := range cells {
		w.Add([]byte(cell))
	}
	payload, err := w.Finish()
	require.NoError(t, err)
	return payload
}

func read(payload []byte, docs, width int) ([]string, error) {
	x, err := Open(payload, docs, width)
	var got []string
	for chunk := 0; err == nil && chunk < x.Chunks(); chunk++ {
		var values stored.Values
		values, err = x.Cells(chunk, new(Buffer))
		for i := range values.Len() {
			got = append(got, string(values.At(i)))
		}
	}
	return got, err
}

func formats() (all []Format) {
	for version := 1; version <= maxVersion; version++ {
		for _, id := range []codec.ID{codec.Snappy, codec.PassThrough, codec.LZ4}[:min(2*version-1, 3)] {
			all = append(all, Format{Version: version, Codec: id, DocsPerChunk: 2, TargetChunkSize: 24})
		}
	}
	return all
}

func TestSizedLayout(t *testing.T) {
	payload := write(t, Format{Version: 4, TargetChunkSize: 16}, 0, []string{"ab", "c", "too large"})
	require.Equal(t, "\x00\x00\x00\x04\x00\x00\x00\x10\x00\x00\x00\x00\x00\x00\x00\x20"+
		"\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x80\x0F\x00\x00\x00"+
		"\x02\x00\x00\x00\x0C\x00\x00\x00\x0E\x00\x00\x00abc"+"too large", string(payload))
}

func TestCopiedChunksJoinWrittenOnes(t *testing.T) {
	for _, format := range formats() {
		old, err := Open(write(t, format, 0, cells), len(cells), 0)
		require.NoError(t, err)
		w := NewWriter(nil, old.Format, 0, old.Chunks())
		require.True(t, w.Copy(old, 0))
		w.Add([]byte("new"))
		want := []string{"ab", "", "new"}
		if copied := w.Copy(old, 1); format.Sized(0) {
			require.True(t, copied)
			want = append(want, cells[2])
		} else {
			require.False(t, copied, "counted chunks no longer line up")
		}
		payload, err := w.Finish()
		require.NoError(t, err)
		got, err := read(payload, len(want), 0)
		require.NoError(t, err)
		require.Equal(t, want, got, "%+v", format)
	}
}

func FuzzOpen(f *testing.F) {
	row := stored.Values{Width: 2, Data: []byte("abcd")}
	for _, format := range formats() {
		f.Add(write(f, format, 0, cells), uint8(0))
		f.Add(write(f, format, 0, []string{string(format.AppendRow(nil, &row, 0, 2)), "", "", "", ""}), uint8(0))
		f.Add(write(f, format, 2, []string{"ab", "cd", "ef", "gh", "ij"}), uint8(2))
	}
	f.Fuzz(func(t *testing.T, payload []byte, width uint8) {
		got, err := read(payload, len(cells), int(width))
		if err != nil {
			require.Regexp(t, "^(corrupt|unsupported): ", err)
			return
		}
		require.Len(t, got, len(cells))
		for _, values := range []stored.Values{{}, {Width: 2}} {
			if format := (Format{Version: 4}); format.SplitRow(&values, []byte(got[0])) == nil {
				require.Equal(t, got[0], string(format.AppendRow(nil, &values, 0, values.Len())))
			}
		}
	})
}
