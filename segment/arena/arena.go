// Package arena hands out large buffers from outside Go's heap. They go back to the system the moment that they are
// freed, and do not count towards the collector's target, which would otherwise double a rewrite's peak memory.
//
// Using a buffer after its arena's Reset or Free is a bug that can crash the process.
package arena

import "unsafe"

const (
	// mapFrom is the size from which a block is worth a system call.
	mapFrom    = 1 << 20
	firstBlock = 16 << 10
	// maxGrowth bounds the doubling of blocks; a larger request gets a block of its own size.
	maxGrowth = 32 << 20
	// maxKept bounds what Reset holds on to.
	maxKept   = 48 << 20
	alignment = 8
)

type block struct {
	bytes  []byte
	mapped bool
}

// Arena allocates by moving a pointer. The zero value is ready, a nil Arena allocates from the heap, and neither is
// safe for concurrent use.
type Arena struct {
	blocks []block
	used   int
}

// Bytes returns n bytes whose contents are not defined. Pages cost nothing until they are touched.
func (a *Arena) Bytes(n int) []byte {
	if a == nil || n == 0 {
		return make([]byte, n)
	}
	size := (n + alignment - 1) &^ (alignment - 1)
	if len(a.blocks) == 0 {
		a.grow(max(size, firstBlock))
	} else if last := len(a.blocks[len(a.blocks)-1].bytes); a.used+size > last {
		a.grow(max(size, min(2*last, maxGrowth)))
	}
	start := a.used
	a.used += size
	return a.blocks[len(a.blocks)-1].bytes[start : start+n : start+n]
}

// Make returns n numbers whose contents are not defined.
func Make[T uint32 | uint64 | int64](a *Arena, n int) []T {
	if a == nil || n == 0 {
		return make([]T, n)
	}
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(&a.Bytes(n * int(unsafe.Sizeof(zero)))[0])), n)
}

func (a *Arena) grow(size int) {
	var next block
	if size >= mapFrom {
		next.bytes, next.mapped = mapPages(size)
	}
	if !next.mapped {
		next.bytes = make([]byte, size)
	}
	a.blocks, a.used = append(a.blocks, next), 0
}

// Reset takes back every buffer. It keeps room for as many again, unless that is much.
func (a *Arena) Reset() {
	total := 0
	for _, b := range a.blocks {
		total += len(b.bytes)
	}
	if total > maxKept {
		a.Free()
	} else if len(a.blocks) > 1 {
		a.Free()
		a.grow(total)
	}
	a.used = 0
}

// Discard returns to the system the whole pages of a buffer that will not be read again. Unlike the other methods, it
// may be called from several goroutines at once.
func (a *Arena) Discard(buffer []byte) {
	for _, b := range a.blocks {
		start := uintptr(unsafe.Pointer(unsafe.SliceData(buffer))) - uintptr(unsafe.Pointer(&b.bytes[0]))
		if b.mapped && start < uintptr(len(b.bytes)) {
			discardPages(b.bytes, int(start), int(start)+len(buffer))
		}
	}
}

// Free returns all memory to the system. The arena can be used again.
func (a *Arena) Free() {
	for _, b := range a.blocks {
		if b.mapped {
			unmapPages(b.bytes)
		}
	}
	*a = Arena{}
}
