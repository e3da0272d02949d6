package parquetfile

import (
	"encoding/binary"

	"github.com/parquet-go/bitpack"
)

const maxDeltaBlock = 1 << 20

// varints reads a sequence of varints, and remembers failure.
type varints struct {
	rest   []byte
	failed bool
}

func (r *varints) unsigned() uint64 {
	value, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.failed = true
		return 0
	}
	r.rest = r.rest[n:]
	return value
}

func (r *varints) signed() int64 {
	zigzag := r.unsigned()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// decodeDeltas reads exactly count numbers in DELTA_BINARY_PACKED, and returns what follows them. The library's decoder
// allocates for whatever count the data declares. 32-bit numbers wrap around, so their low halves come out right.
func decodeDeltas(src []byte, count int) (numbers []int64, rest []byte, err error) {
	in := varints{rest: append(resize([]byte(nil), len(src))[:0], src...)}
	block, parts, total, first := in.unsigned(), in.unsigned(), in.unsigned(), in.signed()
	if in.failed || total != uint64(count) || block == 0 || block > maxDeltaBlock ||
		parts == 0 || parts > block || block%parts != 0 || block/parts%8 != 0 {
		return nil, nil, damaged("a delta-encoded page has a bad header")
	}
	perPart := int(block / parts)
	numbers = append(make([]int64, 0, count), first)
	for len(numbers) < count {
		least := in.signed()
		if in.failed || int(parts) > len(in.rest) {
			return nil, nil, errShortPage()
		}
		widths := in.rest[:parts]
		in.rest = in.rest[parts:]
		for i := 0; i < len(widths) && len(numbers) < count; i++ {
			width, from := int(widths[i]), len(numbers)
			numbers = numbers[:min(from+perPart, count)]
			size := min(perPart*width/8, len(in.rest))
			if width > 64 || (len(numbers)-from)*width > size*8 {
				return nil, nil, errShortPage()
			}
			if width > 0 {
				bitpack.Unpack(numbers[from:], in.rest[:size], uint(width))
			}
			for j := from; j < len(numbers); j++ {
				numbers[j] += numbers[j-1] + least
			}
			in.rest = in.rest[size:]
		}
	}
	return numbers, in.rest, nil
}
