package keyfile

import (
	"context"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/segpurge/segpurge/predicate"
)

// tally counts what the files held.
type tally struct{ added, empty, titles, decomposed, bytes int }

func (t tally) notes() []string {
	notes := []string{fmt.Sprintf("Keys read: %d.", t.added)}
	if t.empty > 0 {
		notes = append(notes, fmt.Sprintf("Keys with a null or empty field, which match nothing: %d.", t.empty))
	}
	if t.titles > 0 {
		notes = append(notes, fmt.Sprintf("Lines passed over as a title or a repeated header: %d.", t.titles))
	}
	if t.decomposed > 0 {
		notes = append(notes, fmt.Sprintf("Values with accents as separate characters, which match only text stored so: %d.", t.decomposed))
	}
	return notes
}

// collector gathers the keys of one file. A format's reader fills fields with each key's text, and calls add.
type collector struct {
	tally
	// before is the tally of the earlier files.
	before tally
	ctx    context.Context
	schema predicate.Schema
	keys   *predicate.Keys
	fields [][]byte
}

// begin starts the file afresh with these fields.
func (c *collector) begin(names []string) (err error) {
	c.tally, c.fields = c.before, make([][]byte, len(names))
	c.keys, err = predicate.NewKeys(c.schema, names)
	return err
}

func (c *collector) column(field int) predicate.Column { return c.keys.Columns()[field] }

func (c *collector) add() error {
	const checkEvery = 4096
	read := c.added + c.empty
	if read%checkEvery == 0 && c.ctx.Err() != nil {
		return c.ctx.Err()
	}
	complete := true
	for _, field := range c.fields {
		c.bytes += len(field)
		if complete = complete && len(field) > 0; !norm.NFC.IsNormal(field) {
			c.decomposed++
		}
	}
	if read == predicate.MaxKeys || c.bytes > predicate.MaxKeyBytes {
		return tooLarge("the key files may hold at most %d keys and %d MiB of them", predicate.MaxKeys, predicate.MaxKeyBytes>>20)
	}
	if !complete {
		c.empty++
		return nil
	}
	if err := c.keys.AddText(c.fields...); err != nil {
		return err
	}
	c.added++
	return nil
}

// rowsRead counts in this file alone.
func (c *collector) rowsRead() int { return c.added + c.empty - c.before.added - c.before.empty }

func isText(t predicate.Type) bool { return t == predicate.String || t == predicate.JSON }

func isWhole(t predicate.Type) bool {
	return t == predicate.Int || t == predicate.Long || t == predicate.Timestamp
}

var (
	// doubtfulNumber has an exponent, a possible thousands separator, or more digits than a float keeps.
	doubtfulNumber = regexp.MustCompile(`^[-+]?(?:[\d.]+[eE][-+]?\d+|\d+\.\d{3}|\d{16,}\.\d*)$`)
	// roundedID is how a spreadsheet saves a long run of digits.
	roundedID = regexp.MustCompile(`^\d[.,]\d+E\+\d\d$`)
)

// checkWhole refuses an integer that has been through floating point or a locale, and may now be another id.
func checkWhole(column predicate.Column, text string) error {
	for _, c := range []byte(text) {
		if c != '.' && c|0x20 != 'e' {
			continue
		}
		if isWhole(column.Type) && doubtfulNumber.MatchString(text) {
			return refuse("a value for column %q may have been rounded or given separators; write it in plain digits", column.Name)
		}
		break
	}
	return nil
}

// The kinds of time that Parquet and Avro hold, besides an instant, which is a time.Time.
type (
	localTime time.Time
	date      time.Time
	// decimal is already spelt out.
	decimal string
)

// setTyped spells a value of Parquet or Avro as the text of a field.
func (c *collector) setTyped(field int, value any) error {
	column, text := c.column(field), c.fields[field][:0]
	fits := !isText(column.Type) && column.Type != predicate.Bytes
	switch v := value.(type) {
	case nil:
		fits = true
	case string:
		text, fits = append(text, v...), true
	case []byte:
		if fits = true; column.Type == predicate.Bytes || column.Type == predicate.UUID {
			text = hex.AppendEncode(text, v)
		} else {
			text = append(text, v...)
		}
	case int64:
		text, fits = strconv.AppendInt(text, v, 10), column.Type != predicate.Bytes
	case bool, int32, uint64:
		text, fits = fmt.Append(text, v), column.Type != predicate.Bytes
	case float32:
		text, fits = appendFloat(text, float64(v), 32), fits && (!isWhole(column.Type) || math.Abs(float64(v)) < 1<<24)
	case float64:
		text, fits = appendFloat(text, v, 64), fits && (!isWhole(column.Type) || math.Abs(v) < 1<<53)
	case decimal:
		text = append(text, v...)
	case *big.Rat:
		digits, _ := v.FloatPrec() // An Avro decimal always ends.
		text = append(text, v.FloatString(digits)...)
	case time.Time:
		text = v.UTC().AppendFormat(text, time.RFC3339Nano)
	case localTime:
		text = time.Time(v).UTC().AppendFormat(text, "2006-01-02T15:04:05.999999999")
	case date:
		text = time.Time(v).UTC().AppendFormat(text, time.DateOnly)
	default:
		fits = false
	}
	if c.fields[field] = text; !fits {
		return refuse("the field for column %q has a type that cannot be turned into %s without doubt", column.Name, column.Type)
	}
	return nil
}

// appendFloat leaves NaN empty, since that is how data frames write a missing number.
func appendFloat(dst []byte, f float64, bits int) []byte {
	if math.IsNaN(f) {
		return dst
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

// survive turns a panic in a decoding library into a refusal.
func survive(err *error, format string) {
	if recover() != nil {
		*err = damaged(format)
	}
}

func damaged(format string) error { return refuse("it is damaged, or not %s", format) }
