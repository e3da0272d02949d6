package iceberg

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/dv"
	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/lake/puffin"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/segstore"
)

// hiddenByPosition returns the rows of a data file that vectors or position delete files hide. The result is the caller's.
func (r *reader) hiddenByPosition(ctx context.Context, data *file, deletes []*file) (*roaring64.Bitmap, error) {
	hidden := roaring64.New()
	for _, f := range deletes {
		var positions *roaring64.Bitmap
		if f.isVector() {
			var err error
			if positions, err = r.vector(ctx, vectorOf(f)); err != nil {
				return nil, err
			}
		} else {
			listed, err := r.positionFile(ctx, f)
			if err != nil {
				return nil, err
			}
			positions = listed.byDataFile[data.FilePath()]
		}
		if positions != nil {
			hidden.Or(positions)
		}
	}
	if !hidden.IsEmpty() && hidden.Maximum() >= uint64(data.Count()) {
		return nil, damaged("position %d is deleted from file %s, which has %d rows", hidden.Maximum(), data.name(), data.Count())
	}
	return hidden, nil
}

func (c *Catalog) vector(ctx context.Context, v Vector) (positions *roaring64.Bitmap, err error) {
	if c.options.Vectors != nil {
		if positions, found, err := c.options.Vectors.Vector(ctx, v); found || err != nil {
			return positions, err
		}
	}
	err = c.storage.open(ctx, v.Puffin, func(source segstore.File) error {
		if positions, err = puffin.ReadVector(source, v.Offset, v.Length, v.Cardinality); errors.Is(err, dv.ErrCorrupt) {
			return damaged("%w", err)
		}
		return err
	})
	return positions, err
}

// positionFile is a decoded position delete file.
type positionFile struct {
	byDataFile map[string]*roaring64.Bitmap
}

func (p *positionFile) memory() (bytes int64) {
	for path, positions := range p.byDataFile {
		bytes += int64(len(path)) + int64(positions.GetSizeInBytes())
	}
	return bytes
}

var positionFields = []parquetfile.Field{
	{Column: predicate.Column{Name: "file_path", Type: predicate.String}, Ref: parquetfile.ByID(deletedPathField, []string{"file_path"})},
	{Column: predicate.Column{Name: "pos", Type: predicate.Long}, Ref: parquetfile.ByID(deletedPosField, []string{"pos"})},
}

func (r *reader) positionFile(ctx context.Context, f *file) (*positionFile, error) {
	return r.positions.get(r.TableUUID().String()+f.FilePath(), func() (*positionFile, error) {
		decoded := &positionFile{byDataFile: map[string]*roaring64.Bitmap{}}
		return decoded, r.openRows(ctx, f, func(stored *parquetfile.File) error {
			return stored.Each(ctx, positionFields, func(_ uint64, cells []parquetfile.Cell) error {
				path, position := cells[0], cells[1]
				if path.Null || position.Null || position.Int < 0 {
					return damaged("a position delete has no file_path or pos")
				}
				positions := decoded.byDataFile[string(path.Bytes)]
				if positions == nil {
					positions = roaring64.New()
					decoded.byDataFile[string(path.Bytes)] = positions
				}
				positions.Add(uint64(position.Int))
				return nil
			})
		})
	})
}

// openRows opens a data or delete file, and checks that it is the one that its manifest describes.
func (r *reader) openRows(ctx context.Context, f *file, use func(*parquetfile.File) error) error {
	if err := f.readable(); err != nil {
		return err
	}
	return r.storage.openParquet(ctx, f.FilePath(), func(stored *parquetfile.File) error {
		if stored.Rows() != f.Count() {
			return damaged("the file has %d rows, but its manifest says %d", stored.Rows(), f.Count())
		}
		return use(stored)
	})
}

// keySet is the keys of equality deletes on one list of columns.
type keySet struct {
	keys  map[string]struct{}
	bytes int64
}

func (k *keySet) memory() int64 { return k.bytes }

func (r *reader) keyColumns(f *file) ([]*column, error) {
	var keyColumns []*column
	for _, id := range f.EqualityFieldIDs() {
		if r.schema.byID[id] == nil {
			return nil, damaged("file %s deletes by field %d, which is in none of its schemas", f.name(), id)
		}
		keyColumns = append(keyColumns, r.schema.byID[id])
	}
	if len(keyColumns) == 0 {
		return nil, damaged("file %s deletes by equality, but names no field", f.name())
	}
	return keyColumns, nil
}

// eachKey visits the key of each row that is among the given ones, or of every row if that is nil.
func (r *reader) eachKey(ctx context.Context, f *file, keyColumns []*column, among *roaring64.Bitmap, visit func(position uint64, key []byte)) error {
	return r.openRows(ctx, f, func(stored *parquetfile.File) error {
		fields, err := r.schema.bind(f, stored, keyColumns)
		if err != nil {
			return err
		}
		var key []byte
		return stored.Each(ctx, fields, func(position uint64, cells []parquetfile.Cell) error {
			if among == nil || among.Contains(position) {
				key = parquetfile.AppendKey(key[:0], fields, cells)
				visit(position, key)
			}
			return nil
		})
	})
}

func (r *reader) keySet(ctx context.Context, f *file, keyColumns []*column) (*keySet, error) {
	return r.keys.get(r.schema.key+f.FilePath(), func() (*keySet, error) {
		const keyBytes = 48
		set := &keySet{keys: map[string]struct{}{}}
		return set, r.eachKey(ctx, f, keyColumns, nil, func(_ uint64, key []byte) {
			set.keys[string(key)] = struct{}{}
			set.bytes += keyBytes + int64(len(key))
		})
	})
}

// hiddenByEquality returns those of a data file's rows that equality deletes hide. A nil among means all its rows.
func (r *reader) hiddenByEquality(ctx context.Context, data *file, deletes []*file, among *roaring64.Bitmap) (*roaring64.Bitmap, error) {
	byFields := map[string][]*file{}
	for _, f := range deletes {
		fields := fmt.Sprint(f.EqualityFieldIDs())
		byFields[fields] = append(byFields[fields], f)
	}
	probes := data.Count()
	if among != nil {
		probes = int64(among.GetCardinality())
	}
	hidden := roaring64.New()
	for _, group := range byFields {
		keyColumns, err := r.keyColumns(group[0])
		if err != nil {
			return nil, err
		}
		sets, err := r.keySets(ctx, group, keyColumns, probes)
		if err != nil {
			return nil, err
		}
		err = r.eachKey(ctx, data, keyColumns, among, func(position uint64, key []byte) {
			for _, set := range sets {
				if _, deleted := set.keys[string(key)]; deleted {
					hidden.Add(position)
					return
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return hidden, nil
}

// keySets reads delete files, and merges those that have fewer keys than there are rows to look up.
func (r *reader) keySets(ctx context.Context, deletes []*file, keyColumns []*column, probes int64) ([]*keySet, error) {
	sets := make([]*keySet, len(deletes))
	err := lake.Scan(ctx, len(deletes), func(ctx context.Context, i int) (err error) {
		sets[i], err = r.keySet(ctx, deletes[i], keyColumns)
		return err
	})
	if err != nil || len(sets) == 1 {
		return sets, err
	}
	merged := []*keySet{{keys: map[string]struct{}{}}}
	for _, set := range sets {
		if int64(len(set.keys)) < probes {
			maps.Copy(merged[0].keys, set.keys)
		} else {
			merged = append(merged, set)
		}
	}
	return merged, nil
}
