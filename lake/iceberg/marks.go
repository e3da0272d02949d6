package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/puffin"
)

// vectorsPerFile keeps a Puffin footer well below its limit.
const vectorsPerFile = 10_000

// mark is rows to hide in one data file.
type mark struct {
	*unit
	positions *roaring64.Bitmap
}

// hide adds the delete files for the marks, in the form that the table's format version allows.
func (d *draft) hide(ctx context.Context, marks []mark) error {
	slices.SortFunc(marks, func(a, b mark) int { return cmp.Compare(a.FilePath(), b.FilePath()) })
	if d.Version() < formatVectors {
		return d.addPositionDeletes(ctx, marks)
	}
	for chunk := range slices.Chunk(marks, vectorsPerFile) {
		if err := d.addVectors(ctx, chunk); err != nil {
			return err
		}
	}
	return nil
}

// addVectors gives each data file one vector, which takes in and replaces all that hid its rows by position.
func (d *draft) addVectors(ctx context.Context, marks []mark) error {
	vectors := make([]puffin.Vector, len(marks))
	err := lake.Scan(ctx, len(marks), func(ctx context.Context, i int) error {
		merged, err := d.hiddenByPosition(ctx, marks[i].file, marks[i].positional)
		if err == nil {
			merged.Or(marks[i].positions)
			vectors[i] = puffin.Vector{DataFile: marks[i].FilePath(), Positions: merged}
		}
		return err
	})
	if err != nil {
		return err
	}
	body, blobs, err := puffin.Encode(vectors)
	if err != nil {
		return err
	}
	path := join(d.dataFolder(), "segpurge-"+uuid.NewString()+"-deletes.puffin")
	for i, blob := range blobs {
		b, err := d.entry(marks[i].file, ice.EntryContentPosDeletes, ice.PuffinFile, path, blob.Cardinality(), int64(len(body)))
		if err != nil {
			return err
		}
		d.added = append(d.added, b.ReferencedDataFile(blob.DataFile()).ContentOffset(blob.Offset).ContentSizeInBytes(blob.Length).Build())
		d.remove(d.parent.byTarget[blob.DataFile()]...)
	}
	d.put(path, body)
	return nil
}

// positionDelete is a row of a position delete file.
type positionDelete struct {
	Path     string `parquet:"file_path,dict,id(2147483546)"`
	Position int64  `parquet:"pos,plain,id(2147483545)"`
}

// addPositionDeletes writes a file for each partition, or for each data file if the table asks for that.
func (d *draft) addPositionDeletes(ctx context.Context, marks []mark) error {
	groups := map[string][]mark{}
	for _, m := range marks {
		scope := m.partition.key
		if d.properties["write.delete.granularity"] == "file" {
			scope = m.FilePath()
		}
		groups[scope] = append(groups[scope], m)
	}
	for _, group := range groups {
		body, rows, err := encodePositionDeletes(ctx, group)
		if err != nil {
			return err
		}
		path := join(d.dataFolder(), "segpurge-"+uuid.NewString()+"-deletes.parquet")
		b, err := d.entry(group[0].file, ice.EntryContentPosDeletes, ice.ParquetFile, path, rows, int64(len(body)))
		if err != nil {
			return err
		}
		// Equal bounds tell readers that no other data file needs this one.
		if len(group) == 1 {
			bound := map[int][]byte{deletedPathField: []byte(group[0].FilePath())}
			b.LowerBoundValues(bound).UpperBoundValues(bound)
		}
		d.added = append(d.added, b.Build())
		d.put(path, body)
	}
	return nil
}

// encodePositionDeletes takes marks that are sorted by path, as the format requires of the rows.
func encodePositionDeletes(ctx context.Context, marks []mark) (body []byte, rows int64, err error) {
	const batchRows, groupRows = 1 << 10, 1 << 22
	var out bytes.Buffer
	writer := parquet.NewGenericWriter[positionDelete](&out,
		parquet.Compression(&parquet.Zstd), parquet.DataPageVersion(1), parquet.MaxRowsPerRowGroup(groupRows))
	batch := make([]positionDelete, 0, batchRows)
	for _, m := range marks {
		for each := m.positions.Iterator(); each.HasNext(); {
			for batch = batch[:0]; each.HasNext() && len(batch) < batchRows; rows++ {
				batch = append(batch, positionDelete{m.FilePath(), int64(each.Next())})
			}
			if _, err := writer.Write(batch); err != nil || ctx.Err() != nil {
				return nil, 0, errors.Join(err, ctx.Err())
			}
		}
	}
	err = writer.Close()
	return out.Bytes(), rows, err
}
