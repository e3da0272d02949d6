package archive

import (
	"bytes"
	"errors"
	"hash/adler32"
	"hash/crc32"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/segment/arena"
)

const (
	pieceSize = 2 << 20
	// Text shorter than packFrom waits to be deflated with its neighbours, which shares their matches and tables.
	packFrom = 16 << 10
	// lastBlock ends a deflate stream.
	lastBlock = "\x03\x00"
)

// piece is whole deflate blocks that refer to nothing before them, or else text that is still plain.
type piece struct {
	bytes      []byte
	plain      bool
	size       int
	crc, adler uint32
}

// Content is the bytes of a file, or of part of one. Contents are joined with append.
type Content []piece

// Plain makes content of a copy of a short text.
func Plain(text []byte) Content {
	return Content{{bytes: slices.Clone(text), plain: true, size: len(text), adler: adler32.Checksum(text)}}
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

// Pack deflates text, which is not needed afterwards. Each piece is inflated again and compared with its source.
func (p *Packer) Pack(text []byte) (Content, error) {
	if len(text) < packFrom {
		return Plain(text), nil
	}
	return p.deflate(text, effortFor)
}

func (p *Packer) deflate(text []byte, effort func(*workbench, []byte) int) (Content, error) {
	content := make(Content, (len(text)+pieceSize-1)/pieceSize)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range content {
		// Pieces of equal size leave no short tail to be sampled badly.
		part := text[i*len(text)/len(content) : (i+1)*len(text)/len(content)]
		group.Go(func() error {
			bench := workbenches.Get().(*workbench)
			defer workbenches.Put(bench)
			deflated, err := bench.deflate(part, effort(bench, part))
			if err != nil {
				return err
			}
			content[i] = piece{bytes: p.keep(deflated), size: len(part), crc: crc32.ChecksumIEEE(part), adler: adler32.Checksum(part)}
			return bench.verify(part)
		})
	}
	return content, group.Wait()
}

func (p *Packer) keep(deflated []byte) []byte {
	p.mutex.Lock()
	kept := p.memory.Bytes(len(deflated))
	p.mutex.Unlock()
	copy(kept, deflated)
	return kept
}

// Free releases all that the packer holds, its Archive included.
func (p *Packer) Free() { p.memory.Free() }

// workbench is the costly state that one goroutine needs.
type workbench struct {
	writers  map[int]*flate.Writer
	out      bytes.Buffer
	sample   []byte
	inflater io.ReadCloser
	window   [64 << 10]byte
}

var workbenches = sync.Pool{New: func() any {
	return &workbench{writers: map[int]*flate.Writer{}, inflater: flate.NewReader(nil)}
}}

// deflate returns a piece that is valid until the next call.
func (b *workbench) deflate(text []byte, level int) ([]byte, error) {
	w, made := b.writers[level]
	if !made {
		var err error
		if w, err = flate.NewWriter(nil, level); err != nil {
			return nil, err
		}
		b.writers[level] = w
	}
	b.out.Reset()
	w.Reset(&b.out)
	_, err := w.Write(text)
	err = errors.Join(err, w.Flush())
	return b.out.Bytes(), err
}

// verify inflates the latest piece as a whole stream, so it must end where a block does.
func (b *workbench) verify(text []byte) error {
	b.out.WriteString(lastBlock)
	if err := b.inflater.(flate.Resetter).Reset(&b.out, nil); err != nil {
		return err
	}
	for {
		n, err := b.inflater.Read(b.window[:])
		if !bytes.HasPrefix(text, b.window[:n]) {
			break
		}
		if text = text[n:]; errors.Is(err, io.EOF) && len(text) == 0 && b.out.Len() == 0 {
			return nil
		}
		if err != nil {
			break
		}
	}
	return errors.New("a deflated piece does not inflate to its source")
}
