package rewrite

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"pgregory.net/rapid"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/bloom"
	"github.com/segpurge/segpurge/segment/codec"
	"github.com/segpurge/segpurge/segment/raw"
	"github.com/segpurge/segpurge/segment/stored"
)

// Rapid draws each case's shape and a seed; a generator seeded from it fills in the rows, which are too many to draw.

var (
	allTypes = []stored.Type{
		stored.Int, stored.Long, stored.Float, stored.Double, stored.BigDecimal,
		stored.Boolean, stored.Timestamp, stored.String, stored.JSON, stored.Bytes,
	}
	// The borders of bit widths, raw and multi-value chunks, cursor blocks and Roaring containers.
	smallSizes = []int{1, 2, 3, 7, 8, 9, 16, 17, 63, 64, 65, 255, 256, 257, 1023, 1024, 1025, 2048, 2049, 4095, 4096, 4097}
	largeSizes = []int{65535, 65536, 65537, 131073}

	awkwardText = []string{"", " ", " a,b ", `back\slash`, "${x}", "tab\t\n", "é", "\uFF5E", "😀", "null", strings.Repeat("long", 200)}
)

// valueOf gives the n-th value of a type. The first few are its awkward ones.
func valueOf(t stored.Type, n int) []byte {
	spread := int64(n) * 7919 * int64(1-n%2*2)
	floats := []float64{0, math.Inf(1), math.Inf(-1), math.NaN(), math.Copysign(0, -1), 1e-30}
	f := float64(spread) / 8
	if n < len(floats) {
		f = floats[n]
	}
	switch t {
	case stored.Int:
		return stored.FromInt(int32(append([]int64{math.MaxInt32, math.MinInt32}, spread)[min(n, 2)]))
	case stored.Long, stored.Timestamp:
		return stored.FromLong(append([]int64{math.MaxInt64, math.MinInt64}, spread<<9)[min(n, 2)])
	case stored.Float:
		return stored.FromFloat(float32(f))
	case stored.Double:
		return stored.FromDouble(f)
	case stored.BigDecimal:
		return stored.FromDecimal(big.NewInt(spread), int16(n%5-1))
	case stored.Boolean:
		return stored.FromBool(n%2 == 1)
	case stored.Bytes:
		return big.NewInt(spread).Bytes()
	}
	if n < len(awkwardText) {
		return []byte(awkwardText[n])
	}
	return fmt.Appendf(nil, "v%d", spread)
}

// secretOf is a value that valueOf never gives, long and odd enough not to occur by chance, or nil if the type has none.
func secretOf(t stored.Type, highest bool) []byte {
	sign := map[bool]int64{false: -1, true: 1}[highest]
	switch t {
	case stored.Long, stored.Timestamp:
		return stored.FromLong(sign * 0x7BADC0FFEE0DDF0D)
	case stored.Double:
		return stored.FromDouble(float64(sign) * 1.2345678987654321e290)
	case stored.BigDecimal:
		return stored.FromDecimal(big.NewInt(sign*0x7BADC0FFEE0DDF0D), 1)
	case stored.String, stored.JSON, stored.Bytes:
		return []byte(map[bool]string{false: "!erase-this-person", true: "~erase-this-person"}[highest])
	}
	return nil
}

func drawEncoding(t *rapid.T, c *segment.ColumnSpec, multi bool) {
	storages := []segment.Storage{segment.SortedIDs, segment.PackedIDs, segment.EntryIDs, segment.NoForward, segment.Raw, segment.Raw}
	e := segment.Encoding{Storage: rapid.SampledFrom(storages).Draw(t, "storage")}
	if e.Storage != segment.Raw || c.Type.Width() > 0 {
		e.RangeVersion = rapid.IntRange(0, 2).Draw(t, "range version")
	}
	c.Bloom = bloom.Supports(c.Type) && rapid.Bool().Draw(t, "bloom")
	if e.Storage != segment.Raw {
		e.Inverted, e.VarLengthDictionary = rapid.Bool().Draw(t, "inverted"), rapid.Bool().Draw(t, "var-length")
		c.Encoding = e
		return
	}
	lastCodec := codec.Gzip
	if !multi && c.Type.Width() > 0 {
		lastCodec = codec.DeltaDelta
	}
	e.Chunks = raw.Format{
		Version: rapid.IntRange(1, 5).Draw(t, "version"), Codec: codec.ID(rapid.IntRange(0, int(lastCodec)).Draw(t, "codec")),
		DocsPerChunk:    rapid.SampledFrom([]int{8, 64, 1024}).Draw(t, "docs per chunk"),
		TargetChunkSize: rapid.SampledFrom([]int{200, 4096, 65536}).Draw(t, "chunk size"),
	}
	if e.Chunks.Version == 1 {
		e.Chunks.Codec = codec.Snappy
	}
	c.Encoding = e
}

func drawColumn(t *rapid.T, name string, docs int) segment.ColumnSpec {
	c := segment.ColumnSpec{Name: name, Type: rapid.SampledFrom(allTypes).Draw(t, "type"), Nulls: roaring.New()}
	multi, nullEvery := rapid.Bool().Draw(t, "multi-value"), rapid.SampledFrom([]int{0, 0, 1, 3, 100}).Draw(t, "null every")
	distinct := rapid.SampledFrom([]int{1, 2, 3, 4, 5, 16, 17, 256, 257, 1 << 17}).Draw(t, "distinct")
	drawEncoding(t, &c, multi)
	if c.Encoding.Chunks.Version > 0 && docs > 5000 {
		c.Encoding.Chunks.DocsPerChunk, c.Encoding.Chunks.TargetChunkSize = 1024, 65536
	}
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	if multi {
		c.Rows = []uint32{0}
	}
	for doc := range docs {
		count := 1
		if multi {
			count += random.IntN(4)
		}
		if nullEvery > 0 && random.IntN(nullEvery) == 0 {
			c.Nulls.AddInt(doc)
			c.Values, count = append(c.Values, c.Type.DefaultNull(false)), 0
		}
		for range count {
			c.Values = append(c.Values, valueOf(c.Type, random.IntN(distinct)))
		}
		if multi {
			c.Rows = append(c.Rows, uint32(len(c.Values)))
		}
	}
	if c.Encoding.Storage == segment.SortedIDs && !multi {
		slices.SortFunc(c.Values, c.Type.Comparer())
	}
	return c
}

func drawSpec(t *rapid.T, sizes []int, maxColumns int) (segment.Spec, int) {
	docs := rapid.SampledFrom(sizes).Draw(t, "docs")
	spec := segment.Spec{
		Name: "generated", Table: "t", Created: time.UnixMilli(1700000000123),
		Layout: rapid.SampledFrom([]segment.Layout{segment.V3, segment.V1}).Draw(t, "layout"),
	}
	for _, name := range []string{"a", "a.b", "c d=é", "$e"}[:rapid.IntRange(1, maxColumns).Draw(t, "columns")] {
		spec.Columns = append(spec.Columns, drawColumn(t, name, docs))
	}
	return spec, docs
}

func drawDocs(t *rapid.T, docs int) *roaring.Bitmap {
	set, one := roaring.New(), rapid.IntRange(0, docs-1).Draw(t, "doc")
	random := rand.New(rand.NewPCG(uint64(one), 1))
	switch rapid.SampledFrom([]string{"first", "last", "one", "all but one", "half", "few", "range", "all", "none"}).Draw(t, "set") {
	case "first":
		set.AddInt(0)
	case "last":
		set.AddInt(docs - 1)
	case "one":
		set.AddInt(one)
	case "all but one":
		set.AddRange(0, uint64(docs))
		set.Remove(uint32(one))
	case "half":
		for range docs * 7 / 10 {
			set.AddInt(random.IntN(docs))
		}
	case "few":
		for range 5 {
			set.AddInt(random.IntN(docs))
		}
	case "range":
		set.AddRange(uint64(one/2), uint64(one)+1)
	case "all":
		set.AddRange(0, uint64(docs))
	}
	return set
}

func rowOf(c *segment.ColumnSpec, doc int) [][]byte {
	if c.Rows == nil {
		return c.Values[doc : doc+1]
	}
	return c.Values[c.Rows[doc]:c.Rows[doc+1]]
}

// cell is what the tests compare: a row's null flag, and the bytes of its values, which a null row has too.
func cell(null bool, row [][]byte, unordered bool) string {
	texts := make([]string, len(row))
	for i, value := range row {
		texts[i] = hex.EncodeToString(value)
	}
	if unordered {
		slices.Sort(texts)
		texts = slices.Compact(texts)
	}
	return strconv.FormatBool(null) + ":" + strings.Join(texts, ",")
}
