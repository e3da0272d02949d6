package parquetfile

import (
	"encoding/binary"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/format"
)

// values are a page's non-null values in the PLAIN encoding, except that a boolean takes a whole byte.
type values struct {
	// width is 0 for byte arrays, and then offsets has where each one's length lies, and the end.
	width   int
	data    []byte
	offsets []uint32
}

func (v *values) reset(width int) {
	v.width, v.data, v.offsets = width, v.data[:0], append(v.offsets[:0], 0)
}

func (v *values) len() int {
	if v.width == 0 {
		return len(v.offsets) - 1
	}
	return len(v.data) / v.width
}

// at returns a view of one value, without its length.
func (v *values) at(i int) []byte {
	if v.width == 0 {
		return v.data[v.offsets[i]+4 : v.offsets[i+1]]
	}
	return v.data[i*v.width : (i+1)*v.width]
}

func (v *values) add(value []byte) {
	if v.width > 0 {
		v.data = append(v.data, value...)
		return
	}
	v.data = append(binary.LittleEndian.AppendUint32(v.data, uint32(len(value))), value...)
	v.offsets = append(v.offsets, uint32(len(v.data)))
}

// addRange appends the values of src from one index up to another.
func (v *values) addRange(src *values, from, to int) {
	if v.width > 0 {
		v.data = append(v.data, src.data[from*v.width:to*v.width]...)
		return
	}
	shift := uint32(len(v.data)) - src.offsets[from]
	v.data = append(v.data, src.data[src.offsets[from]:src.offsets[to]]...)
	for _, end := range src.offsets[from+1 : to+1] {
		v.offsets = append(v.offsets, end+shift)
	}
}

// viewPlain makes v a view of src.
func (v *values) viewPlain(src []byte, width, count int) error {
	v.width = width
	if count*max(width, 1) > len(src) {
		return errShortPage()
	}
	if width > 0 {
		v.data = src[:count*width]
		return nil
	}
	v.offsets = resize(v.offsets, count+1)
	at := 0
	for i := range count {
		if at+4 > len(src) {
			return errShortPage()
		}
		v.offsets[i] = uint32(at)
		at += 4 + int(binary.LittleEndian.Uint32(src[at:]))
	}
	if at > len(src) {
		return errShortPage()
	}
	v.offsets[count], v.data = uint32(at), src[:at]
	return nil
}

// decode reads count values in any encoding but a dictionary's into v, which must own its memory.
func (v *values) decode(src []byte, leaf *node, encoding format.Encoding, count int) error {
	v.reset(leaf.width)
	if count*leaf.width > MaxPageBytes {
		return tooLarge("page's size", int64(count*leaf.width), MaxPageBytes)
	}
	physical := leaf.Type.V
	switch {
	case count == 0:
		return nil
	case physical == format.Boolean && (encoding == format.Plain || encoding == format.RLE):
		return v.decodeBooleans(src, encoding, count)
	case encoding == format.ByteStreamSplit && leaf.width > 1:
		if len(src) != count*leaf.width {
			return errShortPage()
		}
		v.data = resize(v.data, len(src))
		transpose(v.data, src, leaf.width)
		return nil
	case encoding == format.DeltaBinaryPacked && (physical == format.Int32 || physical == format.Int64):
		numbers, _, err := decodeDeltas(src, count)
		v.data = unsafecast.Slice[byte](numbers)
		for i := 0; leaf.width == 4 && i < len(numbers); i++ {
			v.data = binary.LittleEndian.AppendUint32(v.data[:i*4], uint32(numbers[i]))
		}
		return err
	case (encoding == format.DeltaLengthByteArray || encoding == format.DeltaByteArray) &&
		(physical == format.ByteArray || physical == format.FixedLenByteArray):
		return v.decodeDeltaArrays(src, encoding == format.DeltaByteArray, count)
	}
	return unsupported("encoding %d (%s) for column %s", int(encoding), encoding, leaf)
}

func (v *values) decodeBooleans(src []byte, encoding format.Encoding, count int) error {
	v.data = resize(v.data, count)
	if encoding == format.Plain {
		if count > len(src)*8 {
			return errShortPage()
		}
		for i := range v.data {
			v.data[i] = src[i/8] >> (i % 8) & 1
		}
		return nil
	}
	runs, _, err := cutSized(src)
	if err != nil {
		return err
	}
	flags := make([]int32, count)
	err = decodeHybrid(flags, runs, 1)
	for i, flag := range flags {
		v.data[i] = byte(flag & 1)
	}
	return err
}

func (v *values) decodeDeltaArrays(src []byte, prefixed bool, count int) (err error) {
	var prefixes []int64
	if prefixed {
		if prefixes, src, err = decodeDeltas(src, count); err != nil {
			return err
		}
	}
	lengths, src, err := decodeDeltas(src, count)
	if err != nil {
		return err
	}
	var value []byte
	for i := range lengths {
		length, shared := int(uint32(lengths[i])), 0
		if prefixed {
			shared = int(uint32(prefixes[i]))
		}
		if length > len(src) || shared > len(value) || (v.width > 0 && shared+length != v.width) {
			return errShortPage()
		}
		if size := len(v.data) + shared + length; size > MaxPageBytes {
			return tooLarge("page's size", int64(size), MaxPageBytes)
		}
		value, src = append(value[:shared], src[:length]...), src[length:]
		v.add(value)
	}
	return nil
}

// transpose reads src as a matrix of so many rows, and writes its columns.
func transpose(dst, src []byte, rows int) {
	columns := len(src) / rows
	for row := range rows {
		for column, b := range src[row*columns : (row+1)*columns] {
			dst[column*rows+row] = b
		}
	}
}

// encode gives the values in an encoding that decode accepts for their column. The result may be a view of v.
func (v *values) encode(physical format.Type, encoding format.Encoding) ([]byte, error) {
	switch {
	case physical == format.Boolean:
		return v.encodeBooleans(encoding)
	case encoding == format.ByteStreamSplit && len(v.data) > 0:
		out := make([]byte, len(v.data))
		transpose(out, v.data, v.len())
		return out, nil
	case encoding == format.DeltaBinaryPacked && physical == format.Int32:
		return new(delta.BinaryPackedEncoding).EncodeInt32(nil, unsafecast.Slice[int32](v.data))
	case encoding == format.DeltaBinaryPacked:
		return new(delta.BinaryPackedEncoding).EncodeInt64(nil, unsafecast.Slice[int64](v.data))
	case encoding == format.DeltaLengthByteArray || encoding == format.DeltaByteArray:
		data, offsets := make([]byte, 0, len(v.data)), make([]uint32, 1, v.len()+1)
		for i := range v.len() {
			data = append(data, v.at(i)...)
			offsets = append(offsets, uint32(len(data)))
		}
		if encoding == format.DeltaByteArray {
			return new(delta.ByteArrayEncoding).EncodeByteArray(nil, data, offsets)
		}
		return new(delta.LengthByteArrayEncoding).EncodeByteArray(nil, data, offsets)
	}
	return v.data, nil
}

func (v *values) encodeBooleans(encoding format.Encoding) ([]byte, error) {
	packed := make([]byte, (len(v.data)+7)/8)
	for i, flag := range v.data {
		packed[i/8] |= flag << (i % 8)
	}
	if encoding == format.Plain {
		return packed, nil
	}
	run := append(binary.AppendUvarint(nil, uint64(len(packed))<<1|1), packed...)
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(run))), run...), nil
}
