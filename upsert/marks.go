package upsert

import (
	"bytes"
	"errors"

	"github.com/RoaringBitmap/roaring/v2"
)

// Marks is the rows to mark in one version of a segment. It holds doc ids and no value.
type Marks struct {
	Docs *roaring.Bitmap
	// Visible are those of Docs that queries see, each of which is one key gone.
	Visible *roaring.Bitmap
}

func newMarks() Marks { return Marks{Docs: roaring.New(), Visible: roaring.New()} }

// Stored marks are this version byte, and then both bitmaps in the portable format.
const marksVersion = 1

var errMarks = errors.New("the planned rows to mark are damaged, or of an unknown version")

// MarshalBinary implements encoding.BinaryMarshaler.
func (m Marks) MarshalBinary() ([]byte, error) {
	buffer := bytes.NewBuffer([]byte{marksVersion})
	_, docsErr := m.Docs.WriteTo(buffer)
	_, visibleErr := m.Visible.WriteTo(buffer)
	return buffer.Bytes(), errors.Join(docsErr, visibleErr)
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (m *Marks) UnmarshalBinary(data []byte) error {
	if len(data) == 0 || data[0] != marksVersion {
		return errMarks
	}
	*m = newMarks()
	reader := bytes.NewReader(data[1:])
	for _, bitmap := range []*roaring.Bitmap{m.Docs, m.Visible} {
		if _, err := bitmap.ReadFrom(reader); err != nil || bitmap.Validate() != nil {
			return errMarks
		}
	}
	if reader.Len() > 0 || !roaring.AndNot(m.Visible, m.Docs).IsEmpty() {
		return errMarks
	}
	return nil
}
