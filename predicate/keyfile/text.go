package keyfile

import (
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/segpurge/segpurge/predicate"
)

// maxTitleLines is how many lines with text may come before the header.
const maxTitleLines = 5

// unpacked measures a gzip file in a pass of its own, so that one past the limit is refused before it takes any memory.
func unpacked(file *io.SectionReader, packed bool) (_ io.Reader, size int64, _ error) {
	if !packed {
		return file, file.Size(), nil
	}
	source, err := gzip.NewReader(io.NewSectionReader(file, 0, file.Size()))
	if err == nil {
		size, err = io.Copy(io.Discard, io.LimitReader(source, MaxTextSize+1))
	}
	if err != nil || source.Reset(file) != nil {
		return nil, 0, damaged("gzip")
	}
	return source, size, nil
}

func readText(file *io.SectionReader, packed bool) (string, error) {
	source, size, err := unpacked(file, packed)
	if err != nil {
		return "", err
	}
	overLimit := tooLarge("a text file may be at most %d MiB", MaxTextSize>>20)
	if size > MaxTextSize {
		return "", overLimit
	}
	var buffer strings.Builder
	buffer.Grow(int(size))
	decoded := transform.NewReader(source, unicode.BOMOverride(transform.Nop))
	if size, err := io.Copy(&buffer, io.LimitReader(decoded, MaxTextSize+1)); err != nil {
		return "", damaged("text")
	} else if size > MaxTextSize {
		return "", overLimit
	}
	text := buffer.String()
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	// IndexRune finds both invalid bytes and the marks that an earlier decoding left in their place.
	if !utf8.ValidString(text) || strings.Contains(text, "\uFFFD") || strings.Contains(text, "\x00") {
		at := max(strings.IndexRune(text, utf8.RuneError), strings.IndexByte(text, 0))
		return "", refuse("line %d is not UTF-8 text; save the file as UTF-8, or as UTF-16 with a byte order mark",
			1+strings.Count(text[:at], "\n"))
	}
	return text, nil
}

// sheet is delimited text, read up to the end of its header.
type sheet struct {
	text   string
	reader *csv.Reader
	// linesBefore is the lines above text, and titles those of them that are not blank.
	linesBefore, titles int
	header              []string
}

func newReader(text string, delimiter rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = delimiter, -1, true
	return r
}

func delimitersFor(option string) ([]rune, error) {
	delimiters := []rune(strings.Replace(option, `\t`, "\t", 1))
	switch {
	case option == "":
		return []rune(",\t;|"), nil
	case len(delimiters) > 1 || strings.ContainsAny(option, "\"\r\n\x00\uFFFD"):
		return nil, refuse("the delimiter must be one character, other than a quote or a line break")
	}
	return delimiters, nil
}

// findHeader takes the first line that names any column. Whether all its names are columns is for begin to say, so a
// header with a mistake in it is never passed over as a title.
func (c *collector) findHeader(text string, delimiters []rune) (*sheet, error) {
	s, first := &sheet{text: text}, error(nil)
	for line := range strings.Lines(text) {
		most := 0
		for _, delimiter := range delimiters {
			cells, _ := newReader(line, delimiter).Read() // A title need not be valid, and then names nothing.
			known, err := c.countColumns(cells)
			if first == nil && err != nil {
				first = predicate.Within(fmt.Sprintf("line %d", s.linesBefore+1), err)
			}
			if known > most {
				most, s.reader = known, newReader(s.text, delimiter)
			}
		}
		if most > 0 {
			header, err := s.reader.Read()
			s.header = slices.Clone(header)
			return s, s.explain(err)
		}
		if strings.Trim(line, " \t\r\n\""+string(delimiters)) != "" {
			if s.titles++; s.titles > maxTitleLines {
				break
			}
		}
		s.text, s.linesBefore = s.text[len(line):], s.linesBefore+1
	}
	if first == nil {
		return nil, refuse("it has no header of column names")
	}
	return nil, predicate.Within("no header of column names was found", first)
}

// countColumns also gives the error for the first cell that cannot be a field. It does not repeat the cell.
func (c *collector) countColumns(cells []string) (known int, first error) {
	for _, cell := range cells[:min(len(cells), predicate.MaxKeyFields)] {
		if name := strings.TrimSpace(cell); name != "" {
			if _, err := predicate.NewKeys(c.schema, []string{name}); err == nil {
				known++
			} else if first == nil {
				first = err
			}
		}
	}
	return known, first
}

func (s *sheet) explain(err error) error {
	if parse, ok := errors.AsType[*csv.ParseError](err); ok {
		return refuse("line %d: a quote is out of place or not closed", s.linesBefore+parse.StartLine)
	}
	return err
}

func (s *sheet) within(err error) error {
	line, _ := s.reader.FieldPos(0)
	return predicate.Within(fmt.Sprintf("line %d", s.linesBefore+line), err)
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

func hasText(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool { return !isBlank(cell) })
}

func (c *collector) readDelimited(text, delimiter string) error {
	delimiters, err := delimitersFor(delimiter)
	if err != nil {
		return err
	}
	s, err := c.findHeader(text, delimiters)
	if err != nil {
		return err
	}
	var names []string
	padded := false
	for _, cell := range s.header {
		if name := strings.TrimSpace(cell); name != "" {
			names, padded = append(names, name), padded || name != cell
		}
	}
	if err := c.begin(names); err != nil {
		return s.within(err)
	}
	c.titles += s.titles
	for {
		start := s.reader.InputOffset()
		cells, err := s.reader.Read()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return s.explain(err)
		case !hasText(cells):
		case len(cells) == len(s.header) && slices.EqualFunc(cells, s.header, sameName):
			c.titles++
		default:
			if err := c.addRow(s.header, cells, s.text[start:s.reader.InputOffset()], padded); err != nil {
				return s.within(err)
			}
		}
	}
}

// sameName allows for the byte order mark of a file that was appended to another.
func sameName(cell, name string) bool { return strings.TrimPrefix(cell, "\uFEFF") == name }

func (c *collector) addRow(header, cells []string, raw string, padded bool) error {
	field := 0
	for i, cell := range cells {
		if i >= len(header) || isBlank(header[i]) {
			if !isBlank(cell) {
				return refuse("cell %d has no name in the header; if a key holds the delimiter, put it in double quotes", i+1)
			}
			continue
		}
		text, err := cellText(c.column(field), cell, raw, padded)
		if err != nil {
			return err
		}
		c.fields[field] = append(c.fields[field][:0], text...)
		field++
	}
	if field < len(c.fields) {
		return refuse("it has %d fields, and the header has %d", field, len(c.fields))
	}
	return c.add()
}

// cellText refuses the unquoted cells that could mean two things. If the header is padded with spaces, so is the rest.
func cellText(column predicate.Column, cell, raw string, padded bool) (string, error) {
	text := strings.TrimSpace(cell)
	isNull := text == `\N` || strings.EqualFold(text, "null")
	if !isText(column.Type) {
		if isNull {
			return "", nil
		}
		return text, checkWhole(column, text)
	}
	isRounded := len(text) > 4 && text[len(text)-4] == 'E' && roundedID.MatchString(text)
	switch {
	case text == cell && !isNull && !isRounded, strings.Contains(raw, `"`+strings.ReplaceAll(cell, `"`, `""`)+`"`):
		return cell, nil
	case isNull:
		return "", refuse("a value for column %q could be a null or a word; leave it empty, or put it in double quotes", column.Name)
	case isRounded:
		return "", refuse("a value for column %q looks like a long number that a spreadsheet has rounded; format the column as text", column.Name)
	case !padded && text != "":
		return "", refuse("a value for column %q has spaces around it; remove them, or put it in double quotes", column.Name)
	}
	return text, nil
}
