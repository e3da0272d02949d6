package delta

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"path"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/dv"
)

// How a vector is stored.
const (
	storedByUUID = "u"
	storedByPath = "p"
	storedInline = "i"
)

const (
	vectorFileVersion = 1
	uuidZ85Length     = 20
	z85Alphabet       = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
)

// encodeZ85 takes a multiple of four bytes.
func encodeZ85(data []byte) string {
	out := make([]byte, len(data)/4*5)
	for word := range len(data) / 4 {
		number := binary.BigEndian.Uint32(data[word*4:])
		for i := 4; i >= 0; i-- {
			out[word*5+i], number = z85Alphabet[number%85], number/85
		}
	}
	return string(out)
}

func decodeZ85(text string) (data []byte, ok bool) {
	for ; len(text) >= 5; text = text[5:] {
		var number uint64
		for i := range 5 {
			digit := strings.IndexByte(z85Alphabet, text[i])
			if number = number*85 + uint64(digit); digit < 0 || number > math.MaxUint32 {
				return nil, false
			}
		}
		data = binary.BigEndian.AppendUint32(data, uint32(number))
	}
	return data, text == ""
}

func vectorKey(id uuid.UUID) string { return "deletion_vector_" + id.String() + ".bin" }

// vectorPlace is empty for no vector, and for an inline one.
func (s *storage) vectorPlace(v *vector) (place, error) {
	switch {
	case v == nil || v.Storage == storedInline:
		return "", nil
	case v.Storage == storedByPath:
		return s.resolve(v.Where)
	case v.Storage != storedByUUID:
		return "", damaged("a deletion vector has the unknown storage type %q", v.Storage)
	}
	split := max(len(v.Where)-uuidZ85Length, 0)
	raw, _ := decodeZ85(v.Where[split:])
	id, err := uuid.FromBytes(raw)
	if err != nil {
		return "", damaged("a deletion vector's name is not a UUID in Z85")
	}
	return s.resolve(toURI(path.Join(v.Where[:split], vectorKey(id))))
}

// hidden returns the positions that a file's vector deletes.
func (s *storage) hidden(ctx context.Context, file *liveFile) (*roaring64.Bitmap, error) {
	if file.Vector == nil {
		return roaring64.New(), nil
	}
	positions, err := s.readVector(ctx, file.Vector)
	switch {
	case errors.Is(err, dv.ErrCorrupt):
		err = damaged("%w", err)
	case err == nil && int64(positions.GetCardinality()) != file.Vector.Cardinality:
		err = damaged("its deletion vector has %d positions, but the log says %d", positions.GetCardinality(), file.Vector.Cardinality)
	}
	return positions, lake.FileError(string(file.place), err)
}

func (s *storage) readVector(ctx context.Context, v *vector) (*roaring64.Bitmap, error) {
	if v.Storage == storedInline {
		payload, ok := decodeZ85(v.Where)
		if !ok || v.Size < 0 || int(v.Size) > len(payload) {
			return nil, damaged("its inline deletion vector is not %d bytes in Z85", v.Size)
		}
		return dv.DecodePayload(payload[:v.Size])
	}
	p, err := s.vectorPlace(v)
	if err != nil {
		return nil, err
	}
	source, err := s.open(ctx, p)
	if err != nil {
		return nil, lake.FileError(string(p), err)
	}
	defer source.Close()
	offset, size := int64(1), int64(v.Size)+dv.FrameOverhead
	if v.Offset != nil {
		offset = int64(*v.Offset)
	}
	if offset < 0 || v.Size < 0 || offset+size > source.Object().Size {
		return nil, damaged("its deletion vector lies outside %s", p.name())
	}
	return dv.Read(source, offset, size)
}

// vectorFile collects frames into one file.
type vectorFile struct{ content []byte }

// add returns the frame's offset.
func (f *vectorFile) add(frame []byte) *int32 {
	if f.content == nil {
		f.content = []byte{vectorFileVersion}
	}
	offset := int32(len(f.content))
	f.content = append(f.content, frame...)
	return &offset
}
