package keyfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/predicate"
)

// maxNesting bounds the objects within objects that make a dotted name, and the brackets of a JSON value.
const maxNesting = 100

// errNewField asks for another pass over the file.
var errNewField = errors.New("a key has a field that earlier ones lacked")

func looksLikeJSON(text string) bool {
	const blank = " \t\r\n"
	rest, isArray := strings.CutPrefix(strings.TrimLeft(text, blank), "[")
	rest = strings.TrimLeft(rest, blank)
	return strings.HasPrefix(rest, "{") || isArray && strings.IndexAny(rest, `"]`) == 0
}

// jsonKeys reads objects whose fields are all those that any object in the file has. One that lacks a field therefore
// matches nothing, rather than every row that has its other fields.
type jsonKeys struct {
	*collector
	names []string
	seen  []bool
}

func (c *collector) readJSON(text string) error {
	j := &jsonKeys{collector: c}
	for {
		if err := eachObject(text, j.addObject); !errors.Is(err, errNewField) {
			return err
		}
		if err := c.begin(j.names); err != nil {
			return err
		}
	}
}

// eachObject reads an object on each line, or one value that is an object or an array of them.
func eachObject(text string, visit func(gjson.Result) error) error {
	if tooDeep(text) {
		return tooLarge("JSON may nest at most %d deep", maxNesting)
	}
	var err error
	if gjson.Valid(text) {
		whole := gjson.Parse(text)
		if !whole.IsArray() {
			return visit(whole)
		}
		whole.ForEach(func(index, item gjson.Result) bool {
			if err = visit(item); err != nil {
				err = predicate.Within(fmt.Sprintf("item %d", int(index.Num)+1), err)
			}
			return err == nil
		})
		return err
	}
	number := 0
	for line := range strings.Lines(text) {
		if number++; isBlank(line) {
			continue
		}
		if !gjson.Valid(line) {
			return refuse("line %d is not valid JSON; the file needs an object on each line, or one array of objects", number)
		}
		if err := visit(gjson.Parse(line)); err != nil {
			return predicate.Within(fmt.Sprintf("line %d", number), err)
		}
	}
	return nil
}

// tooDeep guards gjson, which has no limit on its recursion.
func tooDeep(text string) bool {
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= maxNesting; i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\n':
			quoted = false
		case quoted && c == '\\':
			i++
		case !quoted && c|0x20 == '{':
			depth++
		case !quoted && c|0x20 == '}':
			depth = max(depth-1, 0)
		}
	}
	return depth > maxNesting
}

func (j *jsonKeys) addObject(object gjson.Result) error {
	if !object.IsObject() {
		return refuse(`a key must be an object, as in {"userId": "u1"}`)
	}
	for i := range j.fields {
		j.fields[i], j.seen[i] = j.fields[i][:0], false
	}
	if err := j.setFields("", object); err != nil {
		return err
	}
	if len(j.names) > len(j.fields) {
		return errNewField
	}
	if j.keys == nil {
		return nil
	}
	return j.add()
}

func (j *jsonKeys) setFields(prefix string, object gjson.Result) (err error) {
	object.ForEach(func(key, value gjson.Result) bool {
		if value.IsObject() {
			err = j.setFields(prefix+key.Str+".", value)
		} else {
			err = j.setField(prefix+key.Str, value)
		}
		return err == nil
	})
	return err
}

func (j *jsonKeys) setField(name string, value gjson.Result) error {
	field := slices.Index(j.names, name)
	if field < 0 {
		j.names, j.seen = append(j.names, name), append(j.seen, false)
		_, err := predicate.NewKeys(j.schema, j.names)
		return err
	}
	if field >= len(j.fields) {
		return nil
	}
	column, text := j.column(field), value.Str
	switch {
	case j.seen[field]:
		return refuse("column %q is named twice", column.Name)
	case value.IsArray():
		return refuse("the value for column %q is a list; give each key an object of its own", column.Name)
	case value.Type == gjson.Number && (column.Type == predicate.Bytes || isText(column.Type) && strings.ContainsAny(value.Raw, ".eE")):
		return refuse("the value for column %q must be a string", column.Name)
	case value.Type != gjson.String && value.Type != gjson.Null:
		text = value.Raw
	}
	j.fields[field], j.seen[field] = append(j.fields[field], text...), true
	return checkWhole(column, text)
}
