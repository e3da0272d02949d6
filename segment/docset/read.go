package docset

import (
	"math/bits"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment/fault"
)

var errDamaged = fault.Corrupt("a bitmap is damaged")

// Read appends the docs of a bitmap to dst in ascending order. Each must be below limit.
func Read(dst []uint32, payload []byte, limit int) ([]uint32, error) {
	return read(dst, payload, limit, true)
}

// Bitmap is Read into a bitmap that shares nothing with the payload.
func Bitmap(payload []byte, limit int) (*roaring.Bitmap, error) {
	docs := roaring.New()
	// The library trusts what it is given.
	if _, err := read(nil, payload, limit, false); err != nil {
		return nil, err
	}
	if docs.UnmarshalBinary(payload) != nil {
		return nil, errDamaged
	}
	return docs, nil
}

func read(dst []uint32, payload []byte, limit int, keep bool) ([]uint32, error) {
	runFlags, keys, body, ok := header(payload)
	if !ok {
		return nil, errDamaged
	}
	next := 0
	for i := range len(keys) / 4 {
		base, count := int(le.Uint16(keys[4*i:]))<<16, int(le.Uint16(keys[4*i+2:]))+1
		if base < next {
			return nil, errDamaged
		}
		start := len(dst)
		switch {
		case len(runFlags) > 0 && runFlags[i/8]>>(i%8)&1 == 1:
			dst, body, ok = readRuns(dst, body, uint32(base))
		case count > maxArray:
			dst, body, ok = readBits(dst, body, uint32(base))
		default:
			dst, body, ok = readArray(dst, body, uint32(base), count)
		}
		if !ok || len(dst)-start != count {
			return nil, errDamaged
		}
		if next = int(dst[len(dst)-1]) + 1; next > limit {
			return nil, fault.Corrupt("a bitmap names doc %d of %d", next-1, limit)
		}
		if !keep {
			dst = dst[:0]
		}
	}
	return dst, nil
}

func header(payload []byte) (runFlags, keys, body []byte, ok bool) {
	if len(payload) < 8 {
		return nil, nil, nil, false
	}
	n, start, perContainer := int(le.Uint32(payload[4:])), 8, 8
	switch cookie := le.Uint32(payload); {
	case uint16(cookie) == runCookie:
		n = int(cookie>>16) + 1
		start = 4 + (n+7)/8
		runFlags = payload[4:min(start, len(payload))]
		if n < offsetsFrom {
			perContainer = 4
		}
	case cookie != plainCookie:
		return nil, nil, nil, false
	}
	if start+n*perContainer > len(payload) {
		return nil, nil, nil, false
	}
	return runFlags, payload[start : start+4*n], payload[start+n*perContainer:], true
}

func readArray(dst []uint32, body []byte, base uint32, count int) ([]uint32, []byte, bool) {
	if len(body) < 2*count {
		return nil, nil, false
	}
	dst = slices.Grow(dst, count)[:len(dst)+count]
	docs, previous := dst[len(dst)-count:], -1
	for i := range docs {
		low := int(le.Uint16(body[2*i:]))
		if low <= previous {
			return nil, nil, false
		}
		docs[i], previous = base|uint32(low), low
	}
	return dst, body[2*count:], true
}

func readBits(dst []uint32, body []byte, base uint32) ([]uint32, []byte, bool) {
	if len(body) < BitmapSize {
		return nil, nil, false
	}
	for at := 0; at < BitmapSize; at += 8 {
		for word := le.Uint64(body[at:]); word != 0; word &= word - 1 {
			dst = append(dst, base|uint32(8*at+bits.TrailingZeros64(word)))
		}
	}
	return dst, body[BitmapSize:], true
}

func readRuns(dst []uint32, body []byte, base uint32) ([]uint32, []byte, bool) {
	if len(body) < 2 || len(body) < 2+4*int(le.Uint16(body)) {
		return nil, nil, false
	}
	end, next := 2+4*int(le.Uint16(body)), uint32(0)
	for at := 2; at < end; at += 4 {
		first := uint32(le.Uint16(body[at:]))
		last := first + uint32(le.Uint16(body[at+2:]))
		if first < next || last > 0xFFFF {
			return nil, nil, false
		}
		for next = first; next <= last; next++ {
			dst = append(dst, base|next)
		}
	}
	return dst, body[end:], true
}
