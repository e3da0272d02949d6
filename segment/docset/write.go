// Package docset converts between ascending doc ids and the portable serialization of a 32-bit Roaring bitmap.
//
// An inverted index can hold a million tiny bitmaps. Going straight between bytes and a reused slice costs no
// allocation for each, and lets every container be checked against the segment's doc count as it is read.
package docset

import (
	"encoding/binary"
	"slices"
)

const (
	plainCookie = 12346
	runCookie   = 12347
	// offsetsFrom is the container count from which a bitmap with runs has an offset table.
	offsetsFrom = 4
	maxArray    = 4096
	// BitmapSize is the size of a container that has a bit for each of its 65,536 docs.
	BitmapSize = 8192
)

var le = binary.LittleEndian

// MaxSize bounds the total size of the given number of bitmaps that hold count docs between them, all below limit.
func MaxSize(bitmaps, count, limit int) int {
	return 8*bitmaps + 2*count + 9*min(count, bitmaps*(limit>>16+1))
}

type container struct {
	docs []uint32
	// runs is 0 unless the container is smallest as runs.
	runs int
}

// Append appends the bitmap of docs, which must be strictly ascending.
func Append(dst []byte, docs []uint32) []byte {
	var few [32]container
	containers, hasRuns := split(few[:0], docs)
	start, n := len(dst), len(containers)
	if hasRuns {
		dst = le.AppendUint32(dst, runCookie|uint32(n-1)<<16)
		flags := len(dst)
		dst = append(dst, make([]byte, (n+7)/8)...)
		for i, c := range containers {
			if c.runs > 0 {
				dst[flags+i/8] |= 1 << (i % 8)
			}
		}
	} else {
		dst = le.AppendUint32(le.AppendUint32(dst, plainCookie), uint32(n))
	}
	for _, c := range containers {
		dst = le.AppendUint32(dst, c.docs[0]>>16|uint32(len(c.docs)-1)<<16)
	}
	table, hasOffsets := len(dst), !hasRuns || n >= offsetsFrom
	if hasOffsets {
		dst = slices.Grow(dst, 4*n)[:table+4*n]
	}
	for i, c := range containers {
		if hasOffsets {
			le.PutUint32(dst[table+4*i:], uint32(len(dst)-start))
		}
		dst = c.append(dst)
	}
	return dst
}

func split(containers []container, docs []uint32) (_ []container, hasRuns bool) {
	for len(docs) > 0 {
		last, n, runs := docs[0]|0xFFFF, 1, 1
		for ; n < len(docs) && docs[n] <= last; n++ {
			runs += int(min(docs[n]-docs[n-1]-1, 1))
		}
		if 2+4*runs >= min(2*n, BitmapSize) {
			runs = 0
		}
		hasRuns = hasRuns || runs > 0
		containers, docs = append(containers, container{docs[:n], runs}), docs[n:]
	}
	return containers, hasRuns
}

func (c container) append(dst []byte) []byte {
	start := len(dst)
	switch {
	case c.runs > 0:
		dst = le.AppendUint16(dst, uint16(c.runs))
		first := c.docs[0]
		for i, doc := range c.docs {
			if i+1 == len(c.docs) || c.docs[i+1] != doc+1 {
				dst = le.AppendUint32(dst, first&0xFFFF|(doc-first)<<16)
				first = c.docs[min(i+1, len(c.docs)-1)]
			}
		}
	case len(c.docs) > maxArray:
		dst = append(dst, make([]byte, BitmapSize)...)
		set := (*[BitmapSize]byte)(dst[start:])
		for _, doc := range c.docs {
			set[uint16(doc)/8] |= 1 << (doc % 8)
		}
	default:
		dst = slices.Grow(dst, 2*len(c.docs))[:start+2*len(c.docs)]
		for i, doc := range c.docs {
			le.PutUint16(dst[start+2*i:], uint16(doc))
		}
	}
	return dst
}
