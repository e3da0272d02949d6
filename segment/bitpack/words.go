package bitpack

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// The functions here work on many numbers at a time, without unpacking them.

const (
	// wordBits is how many bits one eight-byte load is sure to hold, wherever in a byte they start.
	wordBits  = 56
	wordBytes = wordBits / 8
)

// Run is Count consecutive numbers of an array, from index First on.
type Run struct{ First, Count uint32 }

// take gives from 1 to wordBits bits of src.
func take(src []byte, bit, n uint) uint64 {
	// Near the end the load starts earlier, so src must have eight bytes.
	at := min(bit/8, uint(len(src)-8))
	return binary.BigEndian.Uint64(src[at:at+8]) << ((bit - 8*at) & 63) >> (-n & 63)
}

func padded(src []byte) []byte {
	if len(src) >= 8 {
		return src
	}
	return append(slices.Clip(src), make([]byte, 8)...)
}

// wholeWords is how many words of a run can be moved with plain loads, which read a byte beyond each.
func wholeWords(left uint) uint { return (left - 16) / wordBits }

// longRun is the number of bits from which a run has whole words, however it lies.
const longRun = 3 * wordBits

// AppendRuns appends the array of the count numbers that the runs pick from src, just as Append would write it.
func AppendRuns(dst, src []byte, runs []Run, count, width int) []byte {
	start, size := len(dst), Size(count, width)
	dst, src = slices.Grow(dst, size+Slack), padded(src)
	out, w := dst[start:start+size+Slack], uint(width)
	var pending uint64
	var bit uint
	for _, run := range runs {
		from, left := uint(run.First)*w, uint(run.Count)*w
		for left > 0 {
			n := min(left, wordBits-bit%8)
			pending = pending<<(n&63) | take(src, from, n)
			binary.BigEndian.PutUint64(out[bit/8:bit/8+8], pending<<((64-n-bit%8)&63))
			if bit, from, left = bit+n, from+n, left-n; left >= longRun {
				n = wholeWords(left) * wordBits
				copyWords(out[bit/8:], src[from/8:][:n/8+1], from%8)
				bit, from, left = bit+n, from+n, left-n
			}
		}
	}
	return dst[:start+size]
}

func copyWords(dst, src []byte, shift uint) {
	dst = dst[:len(src)]
	for at := 0; at < len(src)-7; at += wordBytes {
		binary.BigEndian.PutUint64(dst[at:at+8], binary.BigEndian.Uint64(src[at:at+8])<<(shift%8))
	}
}

// HoldsRuns reports whether packed starts with the numbers that the runs pick from src.
func HoldsRuns(packed, src []byte, runs []Run, width int) bool {
	var differences uint64
	bit, w := uint(0), uint(width)
	packed, src = padded(packed), padded(src)
	for _, run := range runs {
		from, left := uint(run.First)*w, uint(run.Count)*w
		for left > 0 {
			n := min(left, wordBits-bit%8)
			differences |= take(src, from, n) ^ take(packed, bit, n)
			if bit, from, left = bit+n, from+n, left-n; left >= longRun {
				n = wholeWords(left) * wordBits
				differences |= compareWords(packed[bit/8:], src[from/8:][:n/8+1], from%8)
				bit, from, left = bit+n, from+n, left-n
			}
		}
	}
	return differences == 0
}

func compareWords(packed, src []byte, shift uint) (differences uint64) {
	packed = packed[:len(src)]
	for at := 0; at < len(src)-7; at += wordBytes {
		differences |= binary.BigEndian.Uint64(packed[at:at+8]) ^ bits.RotateLeft64(binary.BigEndian.Uint64(src[at:at+8]), int(shift))
	}
	return differences >> (64 - wordBits)
}

// AllBelow reports whether the first count numbers of src are all below a limit, which is at least 1.
func AllBelow(src []byte, count, width, limit int) bool {
	if limit >= 1<<width {
		return true
	}
	// A word has perWord numbers, so every eighth word starts at the same bit of a byte and suits the same masks.
	perWord := wordBits / width
	stride := perWord * width
	rounds := max(min(count/(8*perWord), (len(src)-8)/stride), 0)
	for word := range 8 {
		bit := word * stride
		var lowBits [2]uint64
		for i := range perWord {
			lowBits[i%2] |= 1 << (63 - bit%8 - (i+1)*width)
		}
		if rounds > 0 && carries(src[bit/8:][:(rounds-1)*stride+8], stride, lowBits, width, limit) {
			return false
		}
	}
	rest := make([]uint32, count-rounds*8*perWord)
	return int(Unpack(rest, src, rounds*8*perWord, width)) < limit
}

// carries adds to each number what the limit lacks to a power of two. It takes the even and the odd numbers of a word
// apart, so that each has a gap to carry into.
func carries(src []byte, stride int, lowBits [2]uint64, width, limit int) bool {
	all, lack := uint64(1)<<width-1, uint64(1<<width-limit)
	evenMask, evenLack, oddMask, oddLack := lowBits[0]*all, lowBits[0]*lack, lowBits[1]*all, lowBits[1]*lack
	var even, odd uint64
	for at := 0; at < len(src)-7; at += stride {
		word := binary.BigEndian.Uint64(src[at:at+8]) >> 1
		even, odd = even|(word&evenMask+evenLack), odd|(word&oddMask+oddLack)
	}
	return even&^evenMask|odd&^oddMask != 0
}
