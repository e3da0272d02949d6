package parquetfile

// chunksAhead is how many chunks are filtered at once, so that one file can use the core that another's sync leaves idle.
const chunksAhead = 3

// smallGroupBytes is the size below which handing chunks to other goroutines costs more than it saves.
const smallGroupBytes = 64 << 10

// filters works on a row group's chunks ahead of their being written.
type filters struct {
	file    *File
	group   *rowGroup
	dropped []int32
	// waiting are the leaves not yet started, and running has a result to come for each of the others.
	waiting []*node
	running []chan *chunkFilter
}

// next returns the chunks in order. The caller releases each.
func (all *filters) next() *chunkFilter {
	for ; len(all.waiting) > 0 && len(all.running) < chunksAhead; all.waiting = all.waiting[1:] {
		leaf, done := all.waiting[0], make(chan *chunkFilter, 1)
		all.running = append(all.running, done)
		work := func() {
			f := &chunkFilter{dropped: all.dropped}
			f.err = f.run(all.file, all.group, leaf)
			done <- f
		}
		if all.group.Bytes < smallGroupBytes {
			work()
		} else {
			go work()
		}
	}
	first := all.running[0]
	all.running = all.running[1:]
	return <-first
}

// stop waits for the work under way, which reads the file.
func (all *filters) stop() {
	for _, done := range all.running {
		(<-done).release()
	}
}
