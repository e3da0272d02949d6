package parquetfile

import (
	"encoding/binary"
	"math/bits"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/encoding/rle"
)

// decodeHybrid fills dst from the run-length and bit-packed hybrid encoding. Unlike the library's decoder it stops at
// the page's count, so a run that declares a billion values costs nothing.
func decodeHybrid(dst []int32, src []byte, width int) error {
	if width > 32 {
		return damaged("a page has a bit width of %d", width)
	}
	if width == 0 {
		clear(dst)
		return nil
	}
	for len(dst) > 0 {
		header, n := binary.Uvarint(src)
		if n <= 0 || header>>1 > MaxGroupRows {
			return errShortPage()
		}
		src = src[n:]
		count, size := min(int(header>>1), len(dst)), (width+7)/8
		if header&1 == 1 {
			// A writer may cut the last group short.
			count, size = min(int(header>>1)*8, len(dst)), min(int(header>>1)*width, len(src))
			if count*width > size*8 {
				return errShortPage()
			}
			if cap(src) < size+bitpack.PaddingInt32 {
				src = append(resize([]byte(nil), len(src))[:0], src...)
			}
			bitpack.Unpack(dst[:count], src[:size], uint(width))
		} else {
			if size > len(src) {
				return errShortPage()
			}
			var word [4]byte
			copy(word[:], src[:size])
			fill(dst[:count], int32(binary.LittleEndian.Uint32(word[:])))
		}
		dst, src = dst[count:], src[size:]
	}
	return nil
}

func fill[T any](dst []T, value T) {
	for i := range dst {
		dst[i] = value
	}
}

// decodeLevels returns no levels if each of them is the highest, which is the usual case and spares all work on them.
func decodeLevels(buffer []int32, src []byte, count int, highest int32, elide bool) ([]int32, error) {
	if header, n := binary.Uvarint(src); elide && n > 0 && n < len(src) &&
		header&1 == 0 && header>>1 >= uint64(count) && int32(src[n]) == highest {
		return buffer[:0], nil
	}
	buffer = resize(buffer, count)
	if err := decodeHybrid(buffer, src, bits.Len32(uint32(highest))); err != nil {
		return nil, err
	}
	_, err := highestBelow(buffer, int(highest)+1, "level")
	return buffer, err
}

// highestBelow returns the highest of some numbers, all of which must lie from 0 up to a limit.
func highestBelow(numbers []int32, limit int, what string) (int32, error) {
	var highest uint32
	for _, number := range numbers {
		highest = max(highest, uint32(number))
	}
	if int(highest) >= limit {
		return 0, damaged("a page has a %s out of range", what)
	}
	return int32(highest), nil
}

// appendLevels writes count levels, which are all the highest if none are given.
func appendLevels(dst []byte, levels []int32, count int, highest int32) ([]byte, error) {
	if len(levels) == 0 {
		return append(binary.AppendUvarint(dst, uint64(count)<<1), byte(highest)), nil
	}
	encoded, err := (&rle.Encoding{BitWidth: bits.Len32(uint32(highest))}).EncodeInt32(nil, levels)
	return append(dst, encoded...), err
}

// cutSized splits off a section that follows its own 4-byte length.
func cutSized(src []byte) (section, rest []byte, err error) {
	if len(src) < 4 || int(binary.LittleEndian.Uint32(src)) > len(src)-4 {
		return nil, nil, errShortPage()
	}
	end := 4 + int(binary.LittleEndian.Uint32(src))
	return src[4:end], src[end:], nil
}

func errShortPage() error { return damaged("a page ends before its values do") }
