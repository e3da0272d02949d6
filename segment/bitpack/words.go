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

// load gives the eight bytes from an index on, with zeros past the end.
func load(src []byte, at uint) (word uint64) {
	if len(src[at:]) >= 8 {
		return binary.BigEndian.Uint64(src[at:])
	}
	for i, b := range src[at:] {
		word |= uint64(b) << ((56 - 8*i) & 63)
	}
	return word
}

// take gives from 1 to wordBits bits of src.
func take(src []byte, bit, n uint) uint64 { return load(src, bit/8) << (bit % 8) >> (-n & 63) }

// wholeWords is how many words of a run can be moved with plain loads, which read a byte beyond each.
func wholeWords(left uint) uint { return (max(left, 16) - 16) / wordBits }

// AppendRuns appends the array of the count numbers that the runs pick from src, just as Append would write it.
func AppendRuns(dst, src []byte, runs []Run, count, width int) []byte {
	start, size := len(dst), Size(count, width)
	dst = slices.Grow(dst, size+Slack)
	out, w := dst[start:start+size+Slack], uint(width)
	var pending uint64
	var bit uint
	for _, run := range runs {
		for from, left := uint(run.First)*w, uint(run.Count)*w; left > 0; {
			n := min(left, wordBits-bit%8)
			if words := wholeWords(left); bit%8 == 0 && words > 0 {
				n = words * wordBits
				copyWords(out[bit/8:], src[from/8:][:words*wordBytes+1], from%8)
			} else {
				pending = pending<<(n&63) | take(src, from, n)
				binary.BigEndian.PutUint64(out[bit/8:bit/8+8], pending<<((64-n-bit%8)&63))
			}
			bit, from, left = bit+n, from+n, left-n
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
	for _, run := range runs {
		for from, left := uint(run.First)*w, uint(run.Count)*w; left > 0; {
			n := min(left, wordBits-bit%8)
			if words := wholeWords(left); bit%8 == 0 && words > 0 {
				n = words * wordBits
				differences |= compareWords(packed[bit/8:], src[from/8:][:words*wordBytes+1], from%8)
			} else {
				differences |= take(src, from, n) ^ take(packed, bit, n)
			}
			bit, from, left = bit+n, from+n, left-n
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
