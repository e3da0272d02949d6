package pinot

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxConfigSize bounds a table config or a schema, in bytes.
const MaxConfigSize = 32 << 20

// decodeJSON reads a document as editors save it, and says on which line it is at fault.
func decodeJSON(data []byte, target any) error {
	if len(data) > MaxConfigSize {
		return fmt.Errorf("it is larger than the limit of %d bytes", MaxConfigSize)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return err
	}
	err = json.Unmarshal(data, target)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s must not be a JSON %s", strings.TrimSpace(mismatch.Field+" value"), mismatch.Value)
	}
	return err
}

// Pinot reads "true" as true, "5" as 5 and 5 as "5". These types do the same.
type (
	text    string
	boolean bool
	number  float64
)

func (t *text) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || string(data) == "null" {
		return json.Unmarshal(data, (*string)(t))
	}
	*t = text(data)
	return nil
}

func (b *boolean) UnmarshalJSON(data []byte) error {
	var t text
	if err := t.UnmarshalJSON(data); err != nil || t == "" {
		return err
	}
	value, err := strconv.ParseBool(string(t))
	if err != nil {
		return fmt.Errorf("%.40q is neither true nor false", t)
	}
	*b = boolean(value)
	return nil
}

func (n *number) UnmarshalJSON(data []byte) error {
	var t text
	if err := t.UnmarshalJSON(data); err != nil || t == "" {
		return err
	}
	value, err := strconv.ParseFloat(string(t), 64)
	if err != nil {
		return fmt.Errorf("%.40q is not a number", t)
	}
	*n = number(value)
	return nil
}

// isTrue reads a setting that is true unless it is given.
func isTrue(setting *boolean) bool { return setting == nil || bool(*setting) }
