package archive

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"path"
	"slices"
	"sort"
	"time"

	"github.com/klauspost/compress/flate"
)

const (
	// gzipHeader names no file, time or system, so that equal segments give equal archives.
	gzipHeader = "\x1F\x8B\x08\x00\x00\x00\x00\x00\x00\xFF"
	tarBlock   = 512
)

// Entry is a file to write.
type Entry struct {
	// Path is relative to the segment's top folder.
	Path    string
	Content Content
}

// Archive is a finished gzip file in memory. It may be read many times, and from many goroutines, until its packer's Free.
type Archive struct {
	pieces []piece
	// parts is the header, the pieces and the trailer; part i ends at ends[i].
	parts [][]byte
	ends  []int64
}

// Join writes the entries, in order, under a top folder. Folders precede their files, and the top one comes first.
func (p *Packer) Join(root string, modified time.Time, entries []Entry) (*Archive, error) {
	stream, err := tarStream(root, modified, entries)
	if err != nil {
		return nil, err
	}
	a := new(Archive)
	var waiting []byte
	for i, next := range stream {
		if next.plain {
			waiting = append(waiting, next.bytes...)
		}
		if !next.plain || i == len(stream)-1 {
			content, err := p.deflate(waiting, nil, textEffort)
			if err != nil {
				return nil, err
			}
			a.pieces, waiting = append(a.pieces, content...), waiting[:0]
		}
		if !next.plain {
			a.pieces = append(a.pieces, next)
		}
	}
	var crc, size uint32
	a.add([]byte(gzipHeader))
	for _, next := range a.pieces {
		a.add(next.bytes)
		crc, size = joinCRC(crc, next.crc, next.size), size+uint32(next.size)
	}
	a.add(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32([]byte(lastBlock), crc), size))
	return a, nil
}

func tarStream(root string, modified time.Time, entries []Entry) (Content, error) {
	var stream Content
	var err error
	header := func(h tar.Header) {
		var block bytes.Buffer
		h.ModTime, h.Format = modified.Truncate(time.Second), tar.FormatGNU
		err = errors.Join(err, tar.NewWriter(&block).WriteHeader(&h))
		stream = append(stream, Plain(block.Bytes())...)
	}
	made := map[string]bool{".": true}
	var folder func(string)
	folder = func(name string) {
		if !made[name] {
			made[name] = true
			folder(path.Dir(name))
			header(tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755})
		}
	}
	for _, entry := range entries {
		name, size := path.Join(root, entry.Path), entry.Content.Size()
		folder(path.Dir(name))
		header(tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: size})
		stream = append(append(stream, entry.Content...), Plain(make([]byte, -size&(tarBlock-1)))...)
	}
	return append(stream, Plain(make([]byte, 2*tarBlock))...), err
}

func (a *Archive) add(part []byte) {
	a.parts, a.ends = append(a.parts, part), append(a.ends, a.Size()+int64(len(part)))
}

// Size is the archive's size in bytes.
func (a *Archive) Size() int64 {
	if len(a.ends) == 0 {
		return 0
	}
	return a.ends[len(a.ends)-1]
}

// ReadAt implements io.ReaderAt.
func (a *Archive) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, errors.New("negative offset")
	}
	n := 0
	for i := sort.Search(len(a.ends), func(i int) bool { return a.ends[i] > offset }); n < len(p); i++ {
		if i == len(a.parts) {
			return n, io.EOF
		}
		n += copy(p[n:], a.parts[i][int64(len(a.parts[i]))-(a.ends[i]-offset-int64(n)):])
	}
	return n, nil
}

// WriteTo writes the whole archive each time that it is called.
func (a *Archive) WriteTo(w io.Writer) (int64, error) {
	var total int64
	for _, part := range a.parts {
		n, err := w.Write(part)
		if total += int64(n); err != nil {
			return total, err
		}
	}
	return total, nil
}

// Walk reads the archive back as the function Walk does, but inflates only what is read. Each File's Reader is also an
// io.ReaderAt. The pieces that are passed over were verified when they were packed.
func (a *Archive) Walk(visit func(File) error) (root string, err error) {
	plain := &plainView{pieces: a.pieces, starts: []int64{0}, current: -1}
	for i, p := range a.pieces {
		plain.starts = append(plain.starts, plain.starts[i]+int64(p.size))
	}
	stream := io.NewSectionReader(plain, 0, plain.starts[len(a.pieces)])
	return walkTar(stream, func(f File) error {
		start, err := stream.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		f.Reader = io.NewSectionReader(plain, start, f.Size)
		return visit(f)
	})
}

// plainView reads the inflated stream at any offset, most cheaply in rising order.
type plainView struct {
	pieces   []piece
	starts   []int64
	current  int
	position int64
	inflater io.ReadCloser
}

func (v *plainView) ReadAt(p []byte, offset int64) (n int, err error) {
	// To skip a file, a tar reader reads its last byte, which is not worth inflating a piece for.
	if next, isEnd := slices.BinarySearch(v.starts, offset+1); isEnd && len(p) == 1 {
		p[0] = v.pieces[next-1].last
		return 1, nil
	}
	for n < len(p) && err == nil {
		at := offset + int64(n)
		if err = v.seek(at); err == nil {
			var read int
			read, err = io.ReadFull(v.inflater, p[n:n+int(min(int64(len(p)-n), v.starts[v.current+1]-at))])
			n, v.position = n+read, at+int64(read)
		}
	}
	return n, err
}

func (v *plainView) seek(offset int64) error {
	i := sort.Search(len(v.pieces), func(i int) bool { return v.starts[i+1] > offset })
	if i == len(v.pieces) {
		return io.EOF
	}
	if i != v.current || offset < v.position {
		if v.inflater == nil {
			v.inflater = flate.NewReader(nil)
		}
		if err := v.inflater.(flate.Resetter).Reset(bytes.NewReader(v.pieces[i].bytes), v.pieces[i].window); err != nil {
			return err
		}
		v.current, v.position = i, v.starts[i]
	}
	_, err := io.CopyN(io.Discard, v.inflater, offset-v.position)
	return err
}
