package archive

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/flate"
)

// workbench is the costly state that one goroutine needs.
type workbench struct {
	writers  map[int]*flate.Writer
	out      bytes.Buffer
	sample   []byte
	in       *bufio.Reader
	inflater io.ReadCloser
	inflated [64 << 10]byte
}

var workbenches = sync.Pool{New: func() any {
	return &workbench{writers: map[int]*flate.Writer{}, in: bufio.NewReaderSize(nil, 32<<10), inflater: flate.NewReader(nil)}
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

// verify inflates a piece as a whole stream, so it must end where a block does.
func (b *workbench) verify(made piece, text []byte) error {
	b.in.Reset(io.MultiReader(bytes.NewReader(made.bytes), strings.NewReader(lastBlock)))
	if err := b.inflater.(flate.Resetter).Reset(b.in, made.window); err != nil {
		return err
	}
	for {
		n, err := b.inflater.Read(b.inflated[:])
		if !bytes.HasPrefix(text, b.inflated[:n]) {
			break
		}
		if text = text[n:]; errors.Is(err, io.EOF) && len(text) == 0 {
			if rest, _ := b.in.Peek(1); len(rest) == 0 {
				return nil
			}
		}
		if err != nil {
			break
		}
	}
	return errors.New("a deflated piece does not inflate to its source")
}
