package rangeindex

import (
	"math"
	"math/bits"

	"github.com/segpurge/segpurge/segment/docset"
)

// A container is stored as u8 kind, u16 n, and a body: a bit for each doc, n runs of u16 start and length-1, or n docs.
const (
	bitsKind = iota
	runsKind
	arrayKind

	containerHeaderSize = 3
	maxContainerSize    = containerHeaderSize + docset.BitmapSize
)

// container has a bit for each doc of a block.
type container [blockDocs / 64]uint64

// read fills an empty container, and returns the bytes that follow it.
func (c *container) read(stored []byte) (rest []byte, ok bool) {
	if len(stored) < containerHeaderSize || stored[0] > arrayKind {
		return nil, false
	}
	kind, n, body := stored[0], int(le.Uint16(stored[1:])), stored[containerHeaderSize:]
	size := [...]int{bitsKind: docset.BitmapSize, runsKind: 4 * n, arrayKind: 2 * n}[kind]
	if len(body) < size {
		return nil, false
	}
	switch kind {
	case bitsKind:
		for i := range c {
			c[i] = le.Uint64(body[8*i:])
		}
	case arrayKind:
		for i := range n {
			doc := le.Uint16(body[2*i:])
			c[doc/64] |= 1 << (doc % 64)
		}
	default:
		return body[size:], c.readRuns(body[:size])
	}
	return body[size:], true
}

func (c *container) readRuns(runs []byte) bool {
	for next := 0; len(runs) > 0; runs = runs[4:] {
		start := int(le.Uint16(runs))
		end := start + int(le.Uint16(runs[2:])) + 1
		if start < next || end > blockDocs {
			return false
		}
		for next = start; next < end; {
			n := min(end-next, 64-next%64)
			c[next/64] |= math.MaxUint64 >> (64 - n) << (next % 64)
			next += n
		}
	}
	return true
}

// append appends the container in its smallest form, or nothing if it is empty.
func (c *container) append(dst []byte) []byte {
	docs, runs, carry := 0, 0, uint64(0)
	for _, word := range c {
		docs += bits.OnesCount64(word)
		runs += bits.OnesCount64(word &^ (word<<1 | carry))
		carry = word >> 63
	}
	switch {
	case docs == 0:
	case 4*runs < min(2*docs, docset.BitmapSize):
		dst = c.appendRuns(le.AppendUint16(append(dst, runsKind), uint16(runs)))
	case 2*docs < docset.BitmapSize:
		dst = le.AppendUint16(append(dst, arrayKind), uint16(docs))
		for i, word := range c {
			for ; word != 0; word &= word - 1 {
				dst = le.AppendUint16(dst, uint16(64*i+bits.TrailingZeros64(word)))
			}
		}
	default:
		dst = le.AppendUint16(append(dst, bitsKind), uint16(docs))
		for _, word := range c {
			dst = le.AppendUint64(dst, word)
		}
	}
	return dst
}

func (c *container) appendRuns(dst []byte) []byte {
	start, inRun, carry := 0, false, uint64(0)
	for i, word := range c {
		// Each edge either starts a run or ends one.
		for edges := word ^ (word<<1 | carry); edges != 0; edges &= edges - 1 {
			doc := 64*i + bits.TrailingZeros64(edges)
			if inRun {
				dst = le.AppendUint32(dst, uint32(start|(doc-start-1)<<16))
			}
			start, inRun = doc, !inRun
		}
		carry = word >> 63
	}
	if inRun {
		dst = le.AppendUint32(dst, uint32(start|(blockDocs-start-1)<<16))
	}
	return dst
}
