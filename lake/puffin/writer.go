package puffin

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/segpurge/segpurge/lake/dv"
)

// rowPositionField is the id of Iceberg's _pos column, from which a vector is computed.
const rowPositionField = 2147483645

// Vector is a data file's deleted positions.
type Vector struct {
	DataFile  string
	Positions *roaring64.Bitmap
}

// Encode returns a file that holds the vectors, and the blob that each became.
func Encode(vectors []Vector) ([]byte, []Blob, error) {
	file := []byte(magic)
	blobs := make([]Blob, len(vectors))
	for i, vector := range vectors {
		frame, err := dv.Encode(vector.Positions)
		if err != nil {
			return nil, nil, err
		}
		blobs[i] = Blob{
			Type: VectorType, Fields: []int32{rowPositionField}, SnapshotID: inherited, SequenceNumber: inherited,
			Offset: int64(len(file)), Length: int64(len(frame)),
			Properties: map[string]string{
				dataFileProperty:    vector.DataFile,
				cardinalityProperty: strconv.FormatUint(vector.Positions.GetCardinality(), 10),
			},
		}
		file = append(file, frame...)
	}
	footer, err := json.Marshal(Footer{Blobs: blobs, Properties: map[string]string{"created-by": "segpurge"}})
	if err != nil {
		return nil, nil, err
	}
	if len(footer) > MaxFooterBytes {
		return nil, nil, fmt.Errorf("the footer for %d vectors is over the limit of %d bytes", len(vectors), MaxFooterBytes)
	}
	file = append(append(file, magic...), footer...)
	file = binary.LittleEndian.AppendUint32(file, uint32(len(footer)))
	file = binary.LittleEndian.AppendUint32(file, 0) // flags
	return append(file, magic...), blobs, nil
}
