//go:build integration

package segments

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

var allTypes = []string{"INT", "LONG", "FLOAT", "DOUBLE", "BIG_DECIMAL", "BOOLEAN", "TIMESTAMP", "STRING", "BYTES"}

// nth is one of a type's values, of either sign and of varying length. Floats are quarters, so that sums are exact in
// any order.
func nth(dataType string, n int) any {
	signed := n * (1 - n%2*2)
	switch dataType {
	case "INT":
		return signed * 31
	case "LONG":
		return int64(signed) << 20
	case "FLOAT", "DOUBLE":
		return float64(signed) / 4
	case "BIG_DECIMAL":
		return fmt.Sprintf("%d.%s5", signed, strings.Repeat("1", n%9))
	case "BOOLEAN":
		return n%2 == 0
	case "TIMESTAMP":
		return 1_700_000_000_000 + n
	case "BYTES":
		return strings.Repeat("00", n%3) + fmt.Sprintf("%06x", n)
	default:
		// These sort differently as UTF-16 and as UTF-8, or need escapes in the metadata.
		prefixes := []string{"v", " a,b=", "é\\", "😀", "\uFFFD", "${x}"}
		return fmt.Sprintf("%s%d", prefixes[n%len(prefixes)], n)
	}
}

func oneOf(dataType string, distinct int) generator {
	return func(random *rand.Rand, _ int) any { return nth(dataType, random.IntN(distinct)) }
}

func byDoc(dataType string, n func(doc int) int) generator {
	return func(_ *rand.Rand, doc int) any { return nth(dataType, n(doc)) }
}

func listOf(value generator) generator {
	return func(random *rand.Rand, doc int) any {
		list := make([]any, 1+random.IntN(4))
		for i := range list {
			list[i] = value(random, doc)
		}
		return list
	}
}

func sometimesNull(value generator) generator {
	return func(random *rand.Rand, doc int) any {
		if random.IntN(10) == 0 {
			return nil
		}
		return value(random, doc)
	}
}

func logLine(distinctWords int) generator {
	return func(random *rand.Rand, _ int) any {
		switch word := random.IntN(distinctWords); random.IntN(6) {
		case 0:
			return "nothing varies here"
		case 1:
			return fmt.Sprintf(`café 😀 C:\tmp\x%d took %.3f s`, word, random.NormFloat64())
		case 2:
			return fmt.Sprintf("%d 00%d.50 -.%d", random.Int64()-1<<62, word, word)
		default:
			return fmt.Sprintf("user=u%d from host%d status %d", word, random.IntN(distinctWords), random.IntN(600))
		}
	}
}

func jsonDoc(random *rand.Rand, doc int) any {
	switch random.IntN(8) {
	case 0:
		return "{}"
	case 1:
		return fmt.Sprintf(`[%d,[%d,"é"]]`, doc%7, doc%3)
	default:
		return fmt.Sprintf(`{"id":"u%d","kind":%d,"items":[{"sku":%d,"n":1},{"sku":%d,"n":2}]}`,
			doc, random.IntN(3), random.IntN(20), random.IntN(20))
	}
}
