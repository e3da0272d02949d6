package jsonindex

import (
	"bytes"
	"os"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/segment/fault"
)

const fixtureDocs = 6

func builtByPinot(t testing.TB, name string) []byte {
	payload, err := os.ReadFile("testdata/" + name + ".bin")
	require.NoError(t, err)
	return payload
}

// contents is an index with its bitmaps decoded, since one set has several serializations.
type contents struct {
	Header, RecordDocs []byte
	Terms              []string
	Records            [][]uint32
}

func decode(t *testing.T, payload []byte, docs int) contents {
	require.NoError(t, Check(payload, docs))
	x, err := open(payload, docs)
	require.NoError(t, err)
	c := contents{Header: payload[:8], RecordDocs: x.recordDocs}
	for id := range x.terms.Len() {
		records, err := x.postings.Docs(nil, id)
		require.NoError(t, err)
		c.Terms, c.Records = append(c.Terms, string(x.terms.At(id))), append(c.Records, records)
	}
	return c
}

func TestFilterGivesWhatPinotBuildsFromTheKeptDocs(t *testing.T) {
	all := builtByPinot(t, "all")
	require.Contains(t, string(all), "secret-user")
	got, err := Filter(all, fixtureDocs, roaring.BitmapOf(1, 2))
	require.NoError(t, err)
	require.Equal(t, decode(t, builtByPinot(t, "without-1-2"), 4), decode(t, got, 4))
	for _, purged := range []string{"secret-user", "card", "4111"} {
		require.NotContains(t, string(got), purged)
	}
}

func TestBlankGivesWhatPinotBuildsFromNull(t *testing.T) {
	got, err := Blank(builtByPinot(t, "all"), fixtureDocs, roaring.BitmapOf(2))
	require.NoError(t, err)
	require.Equal(t, decode(t, builtByPinot(t, "blank-2"), fixtureDocs), decode(t, got, fixtureDocs))
}

func TestKeptDocsMayHaveNoTerms(t *testing.T) {
	got, err := Filter(builtByPinot(t, "all"), fixtureDocs, roaring.BitmapOf(0, 2, 4, 5))
	require.NoError(t, err)
	require.Empty(t, decode(t, got, 2).Terms)
}

func TestVersionIsKeptOrRefused(t *testing.T) {
	payload := builtByPinot(t, "all")
	payload[3] = 1
	got, err := Filter(payload, fixtureDocs, roaring.BitmapOf(0))
	require.NoError(t, err)
	require.EqualValues(t, 1, got[3])

	payload[3] = 3
	_, err = Filter(payload, fixtureDocs, roaring.BitmapOf(0))
	require.ErrorIs(t, err, fault.ErrUnsupported)
}

func TestDamageIsAnError(t *testing.T) {
	all := builtByPinot(t, "all")
	for size := range len(all) {
		require.ErrorIs(t, Check(all[:size], fixtureDocs), fault.ErrCorrupt)
	}
	require.ErrorIs(t, Check(all, fixtureDocs-1), fault.ErrCorrupt, "a record of a doc past the end")
	understated := bytes.Clone(all)
	understated[7]--
	require.ErrorIs(t, Check(understated, fixtureDocs), fault.ErrCorrupt, "a term longer than Pinot's buffer")
}

func FuzzFilter(f *testing.F) {
	f.Add(builtByPinot(f, "all"), uint8(0b110))
	f.Add(builtByPinot(f, "blank-2"), uint8(1))
	f.Fuzz(func(t *testing.T, payload []byte, mask uint8) {
		dropped := roaring.FromDense([]uint64{uint64(mask) % (1 << fixtureDocs)}, true)
		if got, err := Filter(payload, fixtureDocs, dropped); err == nil {
			require.NoError(t, Check(got, fixtureDocs-int(dropped.GetCardinality())))
		}
	})
}
