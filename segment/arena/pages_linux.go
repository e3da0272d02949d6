package arena

import (
	"os"
	"syscall"
)

func mapPages(size int) ([]byte, bool) {
	pages, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_ANON|syscall.MAP_PRIVATE|syscall.MAP_NORESERVE)
	if err != nil {
		return nil, false
	}
	// Huge pages save most of the page faults. It is only advice, which a kernel may decline.
	_ = syscall.Madvise(pages, syscall.MADV_HUGEPAGE)
	return pages, true
}

func discardPages(pages []byte, start, end int) {
	mask := os.Getpagesize() - 1
	if start, end = (start+mask)&^mask, end&^mask; start < end {
		// If this fails, the pages stay until Free.
		_ = syscall.Madvise(pages[start:end], syscall.MADV_DONTNEED)
	}
}

func unmapPages(pages []byte) {
	// It fails only for a range that was never mapped.
	_ = syscall.Munmap(pages)
}
