// Package arena hands out large buffers from outside Go's heap. They go back to the system the moment that they are
// freed, and do not count towards the collector's target, which would otherwise double a rewrite's peak memory.
//
// Using a buffer after its arena's Reset or Free is a bug that can crash the process.
package arena

import (
	"slices"
	"unsafe"
)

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
	bytes           []byte
	used            int
	mapped, adopted bool
}

func (b *block) free() {
	if b.mapped {
		unmapPages(b.bytes)
	}
}

// Arena allocates by moving a pointer. The zero value is ready, a nil Arena allocates from the heap, and neither is
// safe for concurrent use.
type Arena struct {
	blocks []block
	// growth is the size of the latest block that came from the system.
	growth int
}

// Bytes returns n bytes whose contents are not defined. Pages cost nothing until they are touched.
func (a *Arena) Bytes(n int) []byte {
	if a == nil || n == 0 {
		return make([]byte, n)
	}
	size := (n + alignment - 1) &^ (alignment - 1)
	i := slices.IndexFunc(a.blocks, func(b block) bool { return b.used+size <= len(b.bytes) })
	if i < 0 {
		i = len(a.blocks)
		a.grow(max(size, firstBlock, min(2*a.growth, maxGrowth)))
	}
	b := &a.blocks[i]
	b.used += size
	return b.bytes[b.used-size:][:n:n]
}

// Make returns n numbers, or pairs of them, whose contents are not defined.
func Make[T uint32 | uint64 | int64 | ~struct{ First, Count uint32 }](a *Arena, n int) []T {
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
	a.blocks, a.growth = append(a.blocks, next), size
}

// Adopt has the arena hand out a buffer that belongs elsewhere, and that must last until the arena's Free.
func (a *Arena) Adopt(buffer []byte) {
	skip := -uintptr(unsafe.Pointer(unsafe.SliceData(buffer))) % alignment
	a.blocks = slices.Insert(a.blocks, 0, block{bytes: buffer[min(int(skip), len(buffer)):], adopted: true})
}

// Adopted is the number of adopted bytes that have not been handed out.
func (a *Arena) Adopted() (spare int) {
	for _, b := range a.blocks {
		if b.adopted {
			spare += len(b.bytes) - b.used
		}
	}
	return spare
}

// Reset takes back every buffer. It keeps some blocks, whose pages the system then need not clear again.
func (a *Arena) Reset() {
	kept, total := a.blocks[:0], 0
	a.growth = 0
	for _, b := range a.blocks {
		if total+len(b.bytes) > maxKept {
			b.free()
			continue
		}
		b.used, total, a.growth = 0, total+len(b.bytes), len(b.bytes)
		kept = append(kept, b)
	}
	clear(a.blocks[len(kept):])
	a.blocks = kept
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
		b.free()
	}
	*a = Arena{}
}
