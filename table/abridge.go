package table

import (
	"fmt"
	"slices"
	"strings"
)

// Abridge joins the first few items for a message, and counts the rest.
func Abridge(items []string, separator string) string {
	const shown = 10
	if len(items) > shown {
		items = append(slices.Clip(items[:shown]), fmt.Sprintf("and %d more", len(items)-shown))
	}
	return strings.Join(items, separator)
}
