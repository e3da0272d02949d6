// Package keyfile reads files of keys into a predicate: delimited text, JSON, Parquet and Avro.
//
// A file's field names are columns of the table. A row matches a key if it has the key's value in every field, and a
// key with a null or empty field matches nothing. No error holds a key.
package keyfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/segpurge/segpurge/predicate"
)

// MaxTextSize bounds a text file, after unpacking if it is gzip.
const MaxTextSize = 1 << 30

// File is one file of keys. Its name appears in errors.
type File struct {
	Name string
	Data io.ReaderAt
	Size int64
}

// Options are optional, since a file's content shows both.
type Options struct {
	// Format is CSV, TSV, JSON, JSONL, PARQUET or AVRO, in any case.
	Format string
	// Delimiter is one character, or \t for a tab.
	Delimiter string
}

// Read selects the rows that match a key in any of the files, which may have different fields. A fault in a file is a
// *predicate.Error; a failure to read one is not.
func Read(ctx context.Context, schema predicate.Schema, files []File, options Options) (*predicate.Predicate, error) {
	if len(files) == 0 {
		return nil, refuse("there is no key file")
	}
	var total tally
	predicates := make([]*predicate.Predicate, len(files))
	for i, file := range files {
		source := &watchedReader{ReaderAt: file.Data}
		c := &collector{ctx: ctx, schema: schema, before: total}
		err := c.read(io.NewSectionReader(source, 0, file.Size), options)
		// A decoder's own error may quote the file, and does not tell a failed read from a damaged file.
		if cause := errors.Join(ctx.Err(), source.err); cause != nil {
			err = cause
		}
		if err != nil {
			return nil, predicate.Within("key file "+file.Name, err)
		}
		if total = c.tally; c.keys != nil {
			predicates[i] = c.keys.Predicate()
		}
	}
	p := predicate.Or(predicates...)
	if p == nil {
		return nil, refuse("the key files name no field")
	}
	for _, note := range total.notes() {
		p = p.WithNote(note)
	}
	return p, nil
}

func refuse(format string, args ...any) error {
	return &predicate.Error{Rule: predicate.RuleKeyFile, Message: fmt.Sprintf(format, args...)}
}

func tooLarge(format string, args ...any) error {
	return &predicate.Error{Rule: predicate.RuleTooLarge, Message: fmt.Sprintf(format, args...)}
}

// watchedReader remembers a failure to read. It is asked only for bytes within the file's size, so a short read is one:
// a key cut short could be somebody else's.
type watchedReader struct {
	io.ReaderAt
	err error
}

func (w *watchedReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(p, offset)
	if n == len(p) {
		return n, nil
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	w.err = err
	return n, err
}

func (c *collector) read(file *io.SectionReader, options Options) error {
	c.tally = c.before
	start := make([]byte, 4)
	if _, err := file.ReadAt(start, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	format := strings.ToUpper(options.Format)
	switch magic := string(start); {
	case format == "PARQUET", format == "" && magic == "PAR1":
		return c.readParquet(file)
	case format == "AVRO", format == "" && magic == "Obj\x01":
		return c.readAvro(file)
	case magic == "PK\x03\x04", magic == "\xD0\xCF\x11\xE0":
		return refuse("it is a workbook or a zip archive; save the sheet as CSV")
	}
	text, err := readText(file, start[0] == 0x1F && start[1] == 0x8B)
	if err != nil {
		return err
	}
	switch {
	case format == "JSON", format == "JSONL", format == "" && looksLikeJSON(text):
		return c.readJSON(text)
	case format == "TSV" && options.Delimiter == "":
		return c.readDelimited(text, "\t")
	case format == "CSV", format == "TSV", format == "":
		return c.readDelimited(text, options.Delimiter)
	}
	return refuse("the format must be CSV, TSV, JSON, JSONL, PARQUET or AVRO")
}
