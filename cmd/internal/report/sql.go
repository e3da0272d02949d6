package report

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// sqlContext is how many characters are shown of a fault, and on each side of it.
const sqlContext = 50

// MarkSQL shows the SQL around a fault, with carets under it. Offset and length are in bytes.
func MarkSQL(sql string, offset, length int) string {
	if offset < 0 || offset > len(sql) || length <= 0 {
		return ""
	}
	end := offset + min(length, len(sql)-offset)
	before := []rune(Plain(sql[:offset]))
	if len(before) > sqlContext {
		before = append([]rune("..."), before[len(before)-sqlContext:]...)
	}
	fault, after := Plain(sql[offset:end]), Plain(sql[end:])
	if clipped := clip(fault); clipped != fault {
		fault, after = clipped, ""
	}
	return "  " + string(before) + fault + clip(after) + "\n  " + strings.Repeat(" ", cells(string(before))) + strings.Repeat("^", max(cells(fault), 1)) + "\n"
}

func clip(text string) string {
	if runes := []rune(text); len(runes) > sqlContext {
		return string(runes[:sqlContext]) + "..."
	}
	return text
}

// cells is the width that a terminal gives the text.
func cells(text string) (n int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		case !unicode.Is(unicode.Mn, r):
			n++
		}
	}
	return n
}
