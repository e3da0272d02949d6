package predicate

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
)

// isWholeJSON says that a document's first value was read without error, and that nothing follows it.
func isWholeJSON(d *jx.Decoder, err error) bool {
	return err == nil && d.Skip() == io.EOF //nolint:errorlint // A wrapped io.EOF is a second value, cut short.
}

// jsonText reads a string's content, or any other value as it is written. The result may be part of the document.
func jsonText(d *jx.Decoder) ([]byte, error) {
	if d.Next() == jx.String {
		return d.StrBytes()
	}
	return d.Raw()
}

// appendJSON writes a value as Pinot does: with no spaces, and with numbers and escapes in their usual form.
func appendJSON(dst []byte, d *jx.Decoder) ([]byte, error) {
	start, kind := len(dst), d.Next()
	member := func(name []byte) (err error) {
		if len(dst) > start+1 {
			dst = append(dst, ',')
		}
		if kind == jx.Object {
			dst = append(appendJSONString(dst, name), ':')
		}
		dst, err = appendJSON(dst, d)
		return err
	}
	switch kind {
	case jx.Object:
		dst = append(dst, '{')
		err := d.ObjBytes(func(_ *jx.Decoder, name []byte) error { return member(name) })
		return append(dst, '}'), err
	case jx.Array:
		dst = append(dst, '[')
		err := d.Arr(func(*jx.Decoder) error { return member(nil) })
		return append(dst, ']'), err
	}
	text, err := jsonText(d)
	if kind == jx.String {
		return appendJSONString(dst, text), err
	}
	number, ok := parseDecimal(string(text))
	if !ok {
		return append(dst, text...), err
	}
	if !isJSONInteger(string(text)) {
		number = number.reduced()
	}
	return append(dst, number.String()...), err
}

func appendJSONString(dst []byte, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		if i := strings.IndexByte("\"\\\b\f\n\r\t", c); i >= 0 {
			dst = append(dst, '\\', `"\bfnrt`[i])
		} else if c < ' ' {
			dst = fmt.Appendf(dst, `\u%04X`, c)
		} else {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

func isJSONInteger(number string) bool { return !strings.ContainsAny(number, ".eE") }

// javaNumber spells a number as a JSON index does: an integer in full, and any other as Java prints a double.
func javaNumber(number string) string {
	if size := strings.TrimPrefix(number, "-"); size != "" && size[0] != '0' && len(number) <= maxDigits &&
		!strings.ContainsFunc(size, func(c rune) bool { return c < '0' || c > '9' }) {
		return number // It is in that spelling already.
	}
	if isJSONInteger(number) {
		if d, ok := parseDecimal(number); ok {
			return d.String()
		}
	}
	f, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return number
	}
	digits, exponent := strconv.FormatFloat(f, 'f', -1, 64), ""
	if size := math.Abs(f); size != 0 && (size < 1e-3 || size >= 1e7) {
		digits, exponent, _ = strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
		power, _ := strconv.Atoi(exponent) // FormatFloat wrote it.
		exponent = "E" + strconv.Itoa(power)
	}
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	return digits + exponent
}
