package codec

import (
	"encoding/binary"
	"slices"
)

// A delta chunk is a width flag, an int32 count and the first number; then, if there are more, an int32 size and an LZ4
// block of differences. The flag follows from the chunk's length and not from the column's type.
const deltaHeaderSize = 5

// passes is how many times differences are taken. The second pass leaves the first difference as it is.
func (id ID) passes() int { return int(id-Delta) + 1 }

func deltaWidth(chunk []byte) int {
	if chunk[0] == 0 {
		return 4
	}
	return 8
}

// addPrevious adds sign times the number before it to number i, wrapping around as Java does.
func addPrevious(numbers []byte, i, width, sign int) {
	be, at, before := binary.BigEndian, numbers[i*width:], numbers[(i-1)*width:]
	if width == 4 {
		be.PutUint32(at, be.Uint32(at)+uint32(sign)*be.Uint32(before))
	} else {
		be.PutUint64(at, be.Uint64(at)+uint64(sign)*be.Uint64(before))
	}
}

func appendDelta(dst, plain []byte, passes int) ([]byte, error) {
	width, flag := 8, byte(1)
	if len(plain)%8 != 0 {
		width, flag = 4, 0
	}
	if len(plain)%width != 0 {
		return nil, errSize
	}
	count := len(plain) / width
	dst = binary.BigEndian.AppendUint32(append(dst, flag), uint32(count))
	if count <= 1 {
		return append(dst, plain...), nil
	}
	numbers := slices.Clone(plain)
	for pass := range passes {
		for i := count - 1; i > pass; i-- {
			addPrevious(numbers, i, width, -1)
		}
	}
	dst = append(append(dst, numbers[:width]...), 0, 0, 0, 0)
	block := len(dst)
	dst, err := appendLZ4(dst, numbers[width:])
	binary.BigEndian.PutUint32(dst[block-4:], uint32(len(dst)-block))
	return dst, err
}

func fillDelta(plain, chunk []byte, passes int) error {
	width, body := deltaWidth(chunk), chunk[deltaHeaderSize:]
	if len(plain) <= width {
		if copy(plain, body) != len(plain) {
			return errSize
		}
		return nil
	}
	if len(body) < width+4 || int(binary.BigEndian.Uint32(body[width:])) != len(body)-width-4 {
		return errSize
	}
	copy(plain, body[:width])
	if err := fillLZ4(plain[width:], body[width+4:]); err != nil {
		return err
	}
	for pass := passes - 1; pass >= 0; pass-- {
		for i := pass + 1; i < len(plain)/width; i++ {
			addPrevious(plain, i, width, 1)
		}
	}
	return nil
}
