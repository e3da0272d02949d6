package segment

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"math"
	"strconv"

	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/stored"
)

// Dump writes the rows as JSON lines, in doc order, with the columns in order of name. A null is null, a multi-value an
// array, BYTES are hex, BIG_DECIMAL is a string, TIMESTAMP is epoch milliseconds, and a float that is not finite is
// spelled as in Java, in quotes.
func (s *Segment) Dump(w io.Writer) error {
	columns, err := s.OpenColumns()
	if err != nil {
		return err
	}
	cursors, keys := make([]*Cursor, len(columns)), make([][]byte, len(columns))
	for i, c := range columns {
		cursors[i], keys[i] = c.Cursor(), append(appendString(nil, []byte(c.Name)), ':')
	}
	out := bufio.NewWriterSize(w, 64<<10)
	var line []byte
	for doc := range s.Docs {
		line = append(line[:0], '{')
		for i, cursor := range cursors {
			if i > 0 {
				line = append(line, ',')
			}
			if line, err = cursor.appendCell(append(line, keys[i]...), doc); err != nil {
				return err
			}
		}
		line = append(line, "}\n"...)
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return out.Flush()
}

func (r *Cursor) appendCell(dst []byte, doc int) ([]byte, error) {
	c := r.column
	if c.nulls.Contains(uint32(doc)) {
		return append(dst, "null"...), nil
	}
	block, err := r.Seek(doc)
	if err != nil {
		return nil, err
	}
	first, end := block.Row(doc)
	if c.Type == stored.Map && !c.MultiValue {
		dst, err = appendMap(dst, block.Value(first))
		return dst, c.Wrap(err)
	}
	if !c.MultiValue {
		return appendValue(dst, c.Type, block.Value(first)), nil
	}
	dst = append(dst, '[')
	for i := first; i < end; i++ {
		if i > first {
			dst = append(dst, ',')
		}
		dst = appendValue(dst, c.Type, block.Value(i))
	}
	return append(dst, ']'), nil
}

func appendValue(dst []byte, t stored.Type, value []byte) []byte {
	switch t {
	case stored.Boolean:
		return strconv.AppendBool(dst, stored.Int64(value) == 1)
	case stored.String, stored.JSON:
		return appendString(dst, value)
	case stored.Int, stored.Long, stored.Timestamp:
		return t.AppendText(dst, value)
	case stored.Float, stored.Double:
		if f := stored.Float64(value); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return t.AppendText(dst, value)
		}
	}
	return append(t.AppendText(append(dst, '"'), value), '"')
}

func appendString(dst, text []byte) []byte {
	if !bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		return append(append(append(dst, '"'), text...), '"')
	}
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(string(text)) // A string always encodes, and a buffer never fails.
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

var errMap = fault.Corrupt("a MAP value is damaged")

// appendMap reads an int32 count and, for each entry, a key and a JSON value, each after its int32 length.
func appendMap(dst, value []byte) ([]byte, error) {
	if len(value) < 4 {
		return nil, errMap
	}
	out, rest := bytes.NewBuffer(append(dst, '{')), value[4:]
	for i := range 2 * int(binary.BigEndian.Uint32(value)) {
		if len(rest) < 4 || int(binary.BigEndian.Uint32(rest)) > len(rest)-4 {
			return nil, errMap
		}
		item := rest[4:][:binary.BigEndian.Uint32(rest)]
		rest = rest[4+len(item):]
		if i%2 == 1 {
			if json.Compact(out, item) != nil {
				return nil, errMap
			}
			continue
		}
		if i > 0 {
			out.WriteByte(',')
		}
		out.Write(append(appendString(nil, item), ':'))
	}
	return append(out.Bytes(), '}'), nil
}
