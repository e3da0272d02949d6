package archive

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/flate"
	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/segment/arena"
)

const (
	pieceSize = 2 << 20
	// Text shorter than packFrom waits to be deflated with its neighbours, which shares their matches and tables.
	packFrom = 16 << 10
	// maxRecycled bounds the recycled memory that waits for pieces.
	maxRecycled = 12 << 20
	// lastBlock ends a deflate stream.
	lastBlock = "\x03\x00"
)

// piece is whole deflate blocks, or else text that is still plain.
type piece struct {
	bytes []byte
	// window is the text before the blocks, if they may refer to it.
	window     []byte
	plain      bool
	size       int
	crc, adler uint32
	// last is the last byte of a deflated piece's text.
	last byte
}

// Content is the bytes of a file, or of part of one. Contents are joined with append.
type Content []piece

// Plain makes content of a copy of a short text.
func Plain(text []byte) Content {
	return Content{{bytes: slices.Clone(text), plain: true, size: len(text), adler: adlerOf(text)}}
}

// Size is the length of the plain bytes.
func (c Content) Size() int64 {
	var size int64
	for _, p := range c {
		size += int64(p.size)
	}
	return size
}

// Adler is the Adler-32 of the plain bytes.
func (c Content) Adler() uint32 {
	sum := uint32(1)
	for _, p := range c {
		sum = joinAdler(sum, p.adler, p.size)
	}
	return sum
}

// Packer deflates the parts of one archive and holds the results until Free. It is safe for concurrent use.
type Packer struct {
	mutex  sync.Mutex
	memory arena.Arena
}

// Pack deflates what Reuse did not find of a text, which is not needed afterwards. Each piece, reused or not, is inflated
// again and compared with its source.
func (p *Packer) Pack(text []byte, reused Reused) (Content, error) {
	if len(text) < packFrom {
		return Plain(text), nil
	}
	fresh := len(text)
	for _, s := range reused {
		fresh -= s.end - s.start
	}
	return p.deflate(text, reused, func(bench *workbench, part []byte) int {
		// Short stretches between reused ones add little to the size, and cost more to sample than to deflate.
		if fresh <= len(text)/3 && len(part) < shortText {
			return quickLevel
		}
		return effortFor(bench, part)
	})
}

func (p *Packer) deflate(text []byte, reused Reused, effort func(*workbench, []byte) int) (Content, error) {
	var stretches []stretch
	done := 0
	for _, s := range reused {
		stretches, done = append(divide(stretches, done, s.start), s), s.end
	}
	stretches = divide(stretches, done, len(text))
	content := make(Content, len(stretches))
	// The caller takes pieces too. Other cores join in when they have nothing else to do.
	var next atomic.Int64
	work := func() (err error) {
		bench := workbenches.Get().(*workbench)
		defer workbenches.Put(bench)
		for i := next.Add(1) - 1; i < int64(len(content)) && err == nil; i = next.Add(1) - 1 {
			content[i], err = p.makePiece(bench, text, stretches[i], effort)
		}
		return err
	}
	var helpers errgroup.Group
	for range min(runtime.GOMAXPROCS(0), len(text)/(pieceSize/2)) - 1 {
		helpers.Go(work)
	}
	return content, errors.Join(work(), helpers.Wait())
}

// divide appends stretches of equal size, which leave no short tail to be sampled badly.
func divide(stretches []stretch, start, end int) []stretch {
	count := (end - start + pieceSize - 1) / pieceSize
	for i := range count {
		stretches = append(stretches, stretch{start: start + i*(end-start)/count, end: start + (i+1)*(end-start)/count})
	}
	return stretches
}

func (p *Packer) makePiece(bench *workbench, text []byte, s stretch, effort func(*workbench, []byte) int) (piece, error) {
	part := text[s.start:s.end]
	made := piece{bytes: s.deflated, size: len(part), crc: crc32.ChecksumIEEE(part), adler: adlerOf(part), last: part[len(part)-1]}
	if s.deflated != nil {
		made.window = p.keep(text[s.start-window : s.start])
	} else if level := effort(bench, part); level == flate.NoCompression {
		made.bytes = p.store(part)
	} else {
		deflated, err := bench.deflate(part, level)
		if err != nil {
			return piece{}, err
		}
		made.bytes = p.keep(deflated)
	}
	return made, bench.verify(made, part)
}

// store writes stored blocks with one copy of the text, where the library would make three.
func (p *Packer) store(text []byte) []byte {
	const headerSize, maxSize = 5, math.MaxUint16
	blocks := p.room(len(text) + headerSize*(len(text)/maxSize+1))[:0]
	for block := range slices.Chunk(text, maxSize) {
		size := uint32(len(block))
		blocks = append(binary.LittleEndian.AppendUint32(append(blocks, 0), size|^size<<16), block...)
	}
	return blocks
}

func (p *Packer) keep(bytes []byte) []byte { return append(p.room(len(bytes))[:0], bytes...) }

func (p *Packer) room(size int) []byte {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.memory.Bytes(size)
}

// Recycle offers a buffer that is no longer read, and returns the part that is not wanted. The packer keeps pieces in
// the rest until Free, which spares the system from clearing fresh pages.
func (p *Packer) Recycle(buffer []byte) (unwanted []byte) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	wanted := min(len(buffer), maxRecycled-p.memory.Adopted())
	if wanted < packFrom {
		return buffer
	}
	p.memory.Adopt(buffer[:wanted])
	return buffer[wanted:]
}

// Free releases all that the packer holds, its Archive included.
func (p *Packer) Free() { p.memory.Free() }
