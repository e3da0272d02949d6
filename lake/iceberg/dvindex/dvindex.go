// Package dvindex writes and reads dv-index.parquet, the index of one snapshot's deletion vectors.
//
// It has a row for each vector, sorted by data file. Both paths are dictionary-encoded, and each row group has a bloom
// filter on the data file. Opening an index reads its footer; a lookup reads only the row groups that may hold the file.
package dvindex

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go"

	"github.com/segpurge/segpurge/lake/iceberg"
)

const (
	// FileName is an index's name on disk.
	FileName = "dv-index.parquet"
	// MaxVectors bounds the vectors of an index.
	MaxVectors = 5_000_000
	// MaxBytes bounds its size.
	MaxBytes = 256 << 20

	groupRows    = 4096
	bloomBits    = 10
	format       = "1"
	formatKey    = "segpurge.dv-index.version"
	snapshotKey  = "segpurge.dv-index.snapshot"
	dataFileName = "data_file"
)

// ErrUnreadable means that a file is not an index of the snapshot that this release can read.
var ErrUnreadable = errors.New(FileName + " is unreadable")

// row converts to and from iceberg.Vector.
type row struct {
	DataFile    string `parquet:"data_file,dict"`
	Puffin      string `parquet:"puffin_file,dict"`
	Offset      int64  `parquet:"content_offset"`
	Length      int64  `parquet:"content_size"`
	PuffinBytes int64  `parquet:"puffin_size"`
	Cardinality int64  `parquet:"cardinality"`
}

// Build encodes the index of a snapshot's vectors.
func Build(snapshot string, vectors []iceberg.Vector) ([]byte, error) {
	if len(vectors) > MaxVectors {
		return nil, fmt.Errorf("the snapshot has %d deletion vectors, and an index holds %d", len(vectors), MaxVectors)
	}
	rows := make([]row, len(vectors))
	for i, vector := range vectors {
		rows[i] = row(vector)
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.DataFile, b.DataFile) })
	var out bytes.Buffer
	err := parquet.Write(&out, rows, parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(groupRows),
		parquet.BloomFilters(parquet.SplitBlockFilter(bloomBits, dataFileName)),
		parquet.SortingWriterConfig(parquet.SortingColumns(parquet.Ascending(dataFileName))),
		parquet.KeyValueMetadata(formatKey, format), parquet.KeyValueMetadata(snapshotKey, snapshot))
	if err == nil && out.Len() > MaxBytes {
		err = fmt.Errorf("the snapshot's index of deletion vectors has %d bytes, and the limit is %d", out.Len(), MaxBytes)
	}
	return out.Bytes(), err
}

// Index is an open index. It is safe for concurrent use.
type Index struct {
	groups []parquet.RowGroup

	mu sync.Mutex
	// last is the row group that was read last, as lookups tend to come in order.
	last     int
	lastRows []row
}

// guard turns any fault of the Parquet library, which panics on some damage, into ErrUnreadable.
func guard(err *error) {
	if recover() != nil {
		*err = errors.New("it is damaged")
	}
	if *err != nil {
		*err = fmt.Errorf("%w: %w", ErrUnreadable, *err)
	}
}

// Open reads the footer of a snapshot's index. The source must stay open.
func Open(source io.ReaderAt, size int64, snapshot string) (_ *Index, err error) {
	defer guard(&err)
	if size > MaxBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", size, MaxBytes)
	}
	file, err := parquet.OpenFile(source, size, parquet.SkipPageIndex(true))
	if err != nil {
		return nil, err
	}
	if version, _ := file.Lookup(formatKey); version != format {
		return nil, fmt.Errorf("its format is %q, and this release reads %s", version, format)
	}
	if of, _ := file.Lookup(snapshotKey); of != snapshot {
		return nil, fmt.Errorf("it is of snapshot %q", of)
	}
	groups := file.RowGroups()
	misSized := func(group parquet.RowGroup) bool { return group.NumRows() < 0 || group.NumRows() > groupRows }
	if len(groups) > MaxVectors/groupRows+1 || slices.ContainsFunc(groups, misSized) || !parquet.EqualNodes(file.Schema(), parquet.SchemaOf(row{})) {
		return nil, errors.New("its columns or row groups are not an index's")
	}
	return &Index{groups: groups, last: -1}, nil
}

// Lookup gives a data file's vector, if it has one.
func (x *Index) Lookup(dataFile string) (_ iceberg.Vector, found bool, err error) {
	defer guard(&err)
	for i, group := range x.groups {
		if filter := group.ColumnChunks()[0].BloomFilter(); filter != nil {
			if may, err := filter.Check(parquet.ValueOf(dataFile)); err != nil {
				return iceberg.Vector{}, false, err
			} else if !may {
				continue
			}
		}
		rows, err := x.rows(i)
		if err != nil {
			return iceberg.Vector{}, false, err
		}
		if at, found := slices.BinarySearchFunc(rows, dataFile, func(r row, name string) int { return cmp.Compare(r.DataFile, name) }); found {
			return iceberg.Vector(rows[at]), true, nil
		}
	}
	return iceberg.Vector{}, false, nil
}

// ByPuffin reads the whole index, and groups the vectors by their Puffin file.
func (x *Index) ByPuffin() (_ map[string][]iceberg.Vector, err error) {
	defer guard(&err)
	files := map[string][]iceberg.Vector{}
	for i := range x.groups {
		rows, err := x.rows(i)
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			files[r.Puffin] = append(files[r.Puffin], iceberg.Vector(r))
		}
	}
	return files, nil
}

func (x *Index) rows(group int) ([]row, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.last == group {
		return x.lastRows, nil
	}
	reader := parquet.NewGenericRowGroupReader[row](x.groups[group])
	defer reader.Close()
	rows := make([]row, x.groups[group].NumRows())
	for read := 0; read < len(rows); {
		n, err := reader.Read(rows[read:])
		if read += n; err != nil && !errors.Is(err, io.EOF) || n == 0 {
			return nil, cmp.Or(err, io.ErrUnexpectedEOF)
		}
	}
	x.last, x.lastRows = group, rows
	return rows, nil
}
