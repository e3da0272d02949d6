// Package bitpack reads and writes Pinot's fixed-bit arrays: numbers of one width, most significant bit first, with no
// header. The numbers 1, 2, 3 at width 2 are the byte 01 10 11 00.
package bitpack

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// MaxWidth is the widest number in bits.
const MaxWidth = 32

// Width is the number of bits that the numbers from 0 to largest need. It is never 0.
func Width(largest int) int { return max(1, bits.Len(uint(max(largest, 0)))) }

// Size is the number of bytes that count numbers take.
func Size(count, width int) int { return (count*width + 7) / 8 }

// Unpack fills dst with the numbers from index first on, and returns the largest. src must hold them all.
func Unpack(dst []uint32, src []byte, first, width int) (largest uint32) {
	w := uint(width)
	bit := uint(first) * w
	// An eight-byte load holds 57 useful bits at worst, so it yields four, three, two or one numbers.
	loadable := min(len(dst), max((len(src)-8)*8/width-first, 0))
	switch {
	case width <= 14:
		loadable &^= 3
		largest = unpackFours(dst[:loadable], src, bit, w)
	case width <= 19:
		loadable -= loadable % 3
		largest = unpackThrees(dst[:loadable], src, bit, w)
	case width <= 28:
		loadable &^= 1
		largest = unpackTwos(dst[:loadable], src, bit, w)
	default:
		loadable = 0
	}
	bit += uint(loadable) * w
	for i := loadable; i < len(dst); i++ {
		var window [8]byte
		copy(window[:], src[bit/8:])
		dst[i] = uint32(binary.BigEndian.Uint64(window[:]) << (bit % 8) >> (64 - w))
		largest = max(largest, dst[i])
		bit += w
	}
	return largest
}

func unpackFours(dst []uint32, src []byte, bit, w uint) (largest uint32) {
	mask, turn := uint32(1)<<w-1, int(w)
	for ; len(dst) >= 4; dst = dst[4:] {
		word := bits.RotateLeft64(binary.BigEndian.Uint64(src[bit/8:bit/8+8]), int(bit%8)+turn)
		a := uint32(word) & mask
		word = bits.RotateLeft64(word, turn)
		b := uint32(word) & mask
		word = bits.RotateLeft64(word, turn)
		c := uint32(word) & mask
		d := uint32(bits.RotateLeft64(word, turn)) & mask
		dst[0], dst[1], dst[2], dst[3] = a, b, c, d
		largest = max(largest, max(a, b), max(c, d))
		bit += 4 * w
	}
	return largest
}

func unpackThrees(dst []uint32, src []byte, bit, w uint) (largest uint32) {
	mask, turn := uint32(1)<<w-1, int(w)
	for at := 0; at < len(dst)-2; at, bit = at+3, bit+3*w {
		word := bits.RotateLeft64(binary.BigEndian.Uint64(src[bit/8:bit/8+8]), int(bit%8)+turn)
		a := uint32(word) & mask
		word = bits.RotateLeft64(word, turn)
		b, c := uint32(word)&mask, uint32(bits.RotateLeft64(word, turn))&mask
		dst[at], dst[at+1], dst[at+2] = a, b, c
		largest = max(largest, max(a, b, c))
	}
	return largest
}

func unpackTwos(dst []uint32, src []byte, bit, w uint) (largest uint32) {
	mask, turn := uint32(1)<<w-1, int(w)
	for ; len(dst) >= 2; dst = dst[2:] {
		word := bits.RotateLeft64(binary.BigEndian.Uint64(src[bit/8:bit/8+8]), int(bit%8)+turn)
		a, b := uint32(word)&mask, uint32(bits.RotateLeft64(word, turn))&mask
		dst[0], dst[1] = a, b
		largest = max(largest, max(a, b))
		bit += 2 * w
	}
	return largest
}

// Slack is the spare capacity with which Append does not have to grow its buffer.
const Slack = 8

// Append appends the numbers, each of which must fit the width. The last byte's spare bits are zero.
func Append(dst []byte, numbers []uint32, width int) []byte {
	start, size := len(dst), Size(len(numbers), width)
	dst = slices.Grow(dst, size+Slack)
	out := dst[start : start+size+Slack]
	w := uint(width) & 63
	// pending holds, at its low end, the bit%8 bits of the unfinished byte. Each step stores eight bytes from there.
	var pending uint64
	var bit uint
	put := func(group uint64, n uint) {
		pending = pending<<(n&63) | group
		binary.BigEndian.PutUint64(out[bit/8:bit/8+8], pending<<((64-n-bit%8)&63))
		bit += n
	}
	for ; width <= 14 && len(numbers) >= 4; numbers = numbers[4:] {
		put(((uint64(numbers[0])<<w|uint64(numbers[1]))<<w|uint64(numbers[2]))<<w|uint64(numbers[3]), 4*w)
	}
	for ; width <= 28 && len(numbers) >= 2; numbers = numbers[2:] {
		put(uint64(numbers[0])<<w|uint64(numbers[1]), 2*w)
	}
	for _, n := range numbers {
		put(uint64(n), w)
	}
	return dst[:start+size]
}
