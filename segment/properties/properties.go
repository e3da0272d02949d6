// Package properties reads and writes the dialect of Java properties that Pinot's metadata uses. A key may repeat, and
// a comma splits a value; either makes a list. Values that are not set again are written back as they were spelled.
package properties

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const blanks = " \t\f"

var (
	newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

	keyEnds = setOf("=:" + blanks)
	// These are the printable characters that need a backslash in each place.
	keySpecials, valueSpecials, noSpecials = setOf(`\=:#! `), setOf(`\,`), setOf("")
)

type byteSet [256]bool

func setOf(members string) *byteSet {
	var set byteSet
	for _, b := range []byte(members) {
		set[b] = true
	}
	return &set
}

// Properties is an ordered set of keys. The zero value is empty. Reads are safe for concurrent use.
type Properties struct {
	keys []string
	// values holds each line's text, still escaped.
	values map[string][]string
}

// Parse reads a file. Any text is a valid one.
func Parse(file []byte) *Properties {
	text := string(file)
	if !utf8.ValidString(text) {
		text = fromLatin1(file)
	}
	lines := strings.Split(newlines.Replace(strings.TrimPrefix(text, "\uFEFF")), "\n")
	plainKeys := strings.TrimSpace(lines[0]) == "# version = 2"
	p := &Properties{values: make(map[string][]string, len(lines))}
	var line strings.Builder
	for _, part := range append(lines, "") {
		part = strings.Trim(part, blanks)
		if line.Len() == 0 && (part == "" || part[0] == '#' || part[0] == '!') {
			continue
		}
		if continues := (len(part)-len(strings.TrimRight(part, `\`)))%2 == 1; continues {
			line.WriteString(part[:len(part)-1])
			continue
		}
		line.WriteString(part)
		p.add(splitLine(line.String(), plainKeys))
		line.Reset()
	}
	return p
}

func fromLatin1(file []byte) string {
	runes := make([]rune, len(file))
	for i, b := range file {
		runes[i] = rune(b)
	}
	return string(runes)
}

func splitLine(line string, plainKeys bool) (key, value string) {
	if plainKeys {
		key, value, _ = strings.Cut(line+" ", " = ")
		return key, strings.Trim(value, blanks)
	}
	end := 0
	for ; end < len(line) && !keyEnds[line[end]]; end++ {
		if line[end] == '\\' && end+1 < len(line) {
			end++
		}
	}
	value = strings.TrimLeft(line[end:], blanks)
	if value != "" && (value[0] == '=' || value[0] == ':') {
		value = strings.TrimLeft(value[1:], blanks)
	}
	return unescape(line[:end], ""), value
}

func (p *Properties) add(key string, escaped ...string) {
	if p.values == nil {
		p.values = map[string][]string{}
	}
	if _, known := p.values[key]; !known {
		p.keys = append(p.keys, key)
	}
	p.values[key] = append(p.values[key], escaped...)
}

// Keys lists the keys in the file's order. The caller must not change the list.
func (p *Properties) Keys() []string { return p.keys }

// Get returns a key's first value, not split at commas.
func (p *Properties) Get(key string) (string, bool) {
	if len(p.values[key]) == 0 {
		return "", false
	}
	return unescape(p.values[key][0], ""), true
}

// Strings returns a key's list, without empty items.
func (p *Properties) Strings(key string) []string {
	var items []string
	for _, line := range p.values[key] {
		line = unescape(line, ",")
		start := 0
		for end := 0; end <= len(line); end++ {
			if end < len(line) && (line[end] != ',' || end > 0 && line[end-1] == '\\') {
				continue
			}
			if item := strings.TrimSpace(line[start:end]); item != "" {
				items = append(items, strings.ReplaceAll(item, `\,`, ","))
			}
			start = end + 1
		}
	}
	return items
}

// Set replaces a key's values, writing one line for each.
func (p *Properties) Set(key string, values ...string) {
	if p.values[key] != nil {
		p.values[key] = []string{}
	}
	for _, value := range values {
		p.add(key, escape(value, valueSpecials))
	}
}

// Copy adds a key of another set as it is spelled there.
func (p *Properties) Copy(from *Properties, key string) { p.add(key, from.values[key]...) }

// Bytes writes the file, in ASCII.
func (p *Properties) Bytes() []byte {
	var file []byte
	for _, key := range p.keys {
		name := escape(key, keySpecials)
		for _, value := range p.values[key] {
			file = append(append(file, name...), " = "...)
			file = append(append(file, escape(value, noSpecials)...), '\n')
		}
	}
	return file
}

const (
	controls     = "\n\r\t\f\b"
	controlNames = "nrtfb"
)

// escape puts a backslash before each of the special characters, and spells out all that is not printable ASCII.
func escape(text string, special *byteSet) string {
	needed := func(r rune) bool { return r < ' ' || r > '~' || special[r] }
	plain := 0
	for plain < len(text) && !needed(rune(text[plain])) {
		plain++
	}
	if plain == len(text) {
		return text
	}
	out := []byte(text[:plain])
	for _, r := range text[plain:] {
		switch control := strings.IndexRune(controls, r); {
		case !needed(r):
			out = append(out, byte(r))
		case control >= 0:
			out = append(out, '\\', controlNames[control])
		case r >= ' ' && r <= '~':
			out = append(out, '\\', byte(r))
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04X`, unit)
			}
		}
	}
	return string(out)
}

// unescape leaves the backslash before any of the kept characters, and before one that needs none.
func unescape(text, kept string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var units []uint16
	for runes := []rune(text); len(runes) > 0; runes = runes[1:] {
		r := runes[0]
		if r == '\\' && len(runes) > 1 && !strings.ContainsRune(kept, runes[1]) {
			var length int
			r, length = escaped(runes)
			runes = runes[length-1:]
		}
		if r <= 0xFFFF {
			units = append(units, uint16(r))
		} else {
			units = utf16.AppendRune(units, r)
		}
	}
	return string(utf16.Decode(units))
}

// escaped reads the sequence that starts with a backslash, and says how long it is.
func escaped(runes []rune) (r rune, length int) {
	if control := strings.IndexRune(controlNames, runes[1]); control >= 0 {
		return rune(controls[control]), 2
	}
	if runes[1] == 'u' && len(runes) >= 6 {
		if unit, err := strconv.ParseUint(string(runes[2:6]), 16, 16); err == nil {
			return rune(unit), 6
		}
	}
	if strings.ContainsRune(`\=:#! ,'"/`, runes[1]) {
		return runes[1], 2
	}
	return '\\', 1
}
