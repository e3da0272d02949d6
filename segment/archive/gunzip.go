package archive

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
)

// gunzip reads gzip members and tells a recorder where their blocks end, which the library's gzip reader does not.
type gunzip struct {
	source   *bufio.Reader
	recorder *recorder
	// inflater is nil between members.
	inflater io.Reader
	sum      uint32
	// The member's text starts at start, and has been read up to end.
	start, end int64
	// err stays, since a caller that got all its bytes may drop the error that came with them.
	err error
}

func (g *gunzip) Read(p []byte) (n int, _ error) {
	for n == 0 && g.err == nil && len(p) > 0 {
		if g.inflater == nil {
			g.err = g.beginMember()
			continue
		}
		n, g.err = g.inflater.Read(p)
		g.sum, g.end = crc32.Update(g.sum, crc32.IEEETable, p[:n]), g.end+int64(n)
		if g.err == io.EOF { //nolint:errorlint // A source's failure that wraps io.EOF is not the member's end.
			g.inflater, g.err = nil, g.checkTrailer()
		}
	}
	return n, g.err
}

func (g *gunzip) beginMember() error {
	if _, err := gzip.NewReader(g.source); err != nil { // It reads the header and no more.
		return err
	}
	g.sum, g.start = 0, g.end
	g.inflater = flate.NewReaderOpts(g.source, flate.WithEobCallback(g.recorder.beginMember(g.start, g.source.Buffered())))
	return nil
}

func (g *gunzip) checkTrailer() error {
	var trailer [8]byte
	if _, err := io.ReadFull(g.source, trailer[:]); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	if binary.LittleEndian.Uint32(trailer[:]) != g.sum || binary.LittleEndian.Uint32(trailer[4:]) != uint32(g.end-g.start) {
		return gzip.ErrChecksum
	}
	return nil
}
