//go:build !linux

package arena

// Other systems use Go's heap.

func mapPages(int) ([]byte, bool) { return nil, false }

func discardPages([]byte, int, int) {}

func unmapPages([]byte) {}
