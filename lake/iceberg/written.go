package iceberg

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	ice "github.com/apache/iceberg-go"

	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/predicate"
)

// defaultBoundLength is where Iceberg cuts the bounds of strings, unless the table says otherwise.
const defaultBoundLength = 16

// written is a new Parquet file, as its manifest entry will describe it.
type written struct {
	Path    string         `json:"path"`
	Rows    int64          `json:"rows"`
	Bytes   int64          `json:"bytes"`
	Offsets []int64        `json:"offsets,omitempty"`
	Sizes   map[int]int64  `json:"sizes,omitempty"`
	Values  map[int]int64  `json:"values,omitempty"`
	Nulls   map[int]int64  `json:"nulls,omitempty"`
	NaNs    map[int]int64  `json:"nans,omitempty"`
	Lower   map[int][]byte `json:"lower,omitempty"`
	Upper   map[int][]byte `json:"upper,omitempty"`
}

// describe computes metrics from the surviving rows, and only those that the old file had: a table may withhold some.
func (r *reader) describe(path string, old *file, stored *parquetfile.File, result *parquetfile.Written) *written {
	w := &written{
		Path: path, Rows: result.Rows, Bytes: result.Bytes, Offsets: result.GroupOffsets,
		Sizes: map[int]int64{}, Values: map[int]int64{}, Nulls: map[int]int64{}, NaNs: map[int]int64{},
		Lower: map[int][]byte{}, Upper: map[int][]byte{},
	}
	counted, bounded := old.ValueCounts(), old.LowerBoundValues()
	for _, c := range r.schema.current {
		stats, found := result.Stats(stored, c.ref)
		if _, wanted := counted[c.id]; !found || !wanted || c.Type == predicate.Opaque {
			continue
		}
		w.Sizes[c.id], w.Values[c.id], w.Nulls[c.id] = stats.Bytes, stats.Values, stats.Nulls
		if c.Type == predicate.Float || c.Type == predicate.Double {
			w.NaNs[c.id] = stats.NaNs
		}
		low, high := stats.Bounds(c.Column)
		if _, wanted := bounded[c.id]; !wanted || low == nil || high == nil {
			continue
		}
		lower, upper := c.encodeBound(low), c.encodeBound(high)
		if length, cuts := r.boundLength(c); cuts {
			lower, upper = cut(c, lower, length), cutUp(c, upper, length)
		}
		if upper != nil && (c.Type != predicate.String || (utf8.Valid(lower) && utf8.Valid(upper))) {
			w.Lower[c.id], w.Upper[c.id] = lower, upper
		}
	}
	return w
}

// boundLength is how many characters or bytes of a column's bounds the table keeps, if not all.
func (v *version) boundLength(c *column) (length int, cuts bool) {
	if _, fixed := c.kind.(ice.FixedType); fixed || !isText(c) {
		return 0, false
	}
	mode := strings.ToLower(cmp.Or(v.properties["write.metadata.metrics.column."+c.Name], v.properties["write.metadata.metrics.default"]))
	if _, err := fmt.Sscanf(mode, "truncate(%d)", &length); err != nil || length < 1 {
		length = defaultBoundLength
	}
	return length, mode != "full"
}

// cut keeps the first characters of a string, or bytes of a binary.
func cut(c *column, value []byte, length int) []byte {
	if c.Type != predicate.String {
		return value[:min(length, len(value))]
	}
	end := 0
	for ; length > 0 && end < len(value); length-- {
		_, size := utf8.DecodeRune(value[end:])
		end += size
	}
	return value[:end]
}

// cutUp is cut for an upper bound. It gives nil if no value of that length is high enough.
func cutUp(c *column, value []byte, length int) []byte {
	prefix := bytes.Clone(cut(c, value, length))
	if len(prefix) == len(value) {
		return value
	}
	for len(prefix) > 0 {
		last, size := rune(prefix[len(prefix)-1]), 1
		if c.Type == predicate.String {
			last, size = utf8.DecodeLastRune(prefix)
		}
		switch prefix = prefix[:len(prefix)-size]; {
		case c.Type != predicate.String && last < 0xff:
			return append(prefix, byte(last+1))
		case c.Type == predicate.String && last != utf8.RuneError && utf8.ValidRune(last+1):
			return utf8.AppendRune(prefix, last+1)
		}
	}
	return nil
}

// entry starts a manifest entry for a new file, in the spec and partition of the data file that it belongs with.
func (v *version) entry(beside *file, content ice.ManifestEntryContent, format ice.FileFormat, path string, rows, size int64) (*ice.DataFileBuilder, error) {
	return ice.NewDataFileBuilder(*v.PartitionSpecByID(int(beside.SpecID())), content, path, format, beside.Partition(), nil, nil, rows, size)
}

func (v *version) successorEntry(old *file, w *written) (ice.DataFile, error) {
	b, err := v.entry(old, ice.EntryContentData, ice.ParquetFile, w.Path, w.Rows, w.Bytes)
	if err != nil {
		return nil, err
	}
	b.SplitOffsets(w.Offsets).ColumnSizes(w.Sizes).ValueCounts(w.Values).NullValueCounts(w.Nulls).NaNValueCounts(w.NaNs)
	b.LowerBoundValues(w.Lower).UpperBoundValues(w.Upper)
	if order := old.SortOrderID(); order != nil {
		b.SortOrderID(*order)
	}
	if v.Version() < formatDeletes {
		const requiredBlockSize = 64 << 20
		b.BlockSizeInBytes(requiredBlockSize)
	}
	return b.Build(), nil
}
