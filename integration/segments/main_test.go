//go:build integration

package segments

import (
	"math/rand/v2"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/integration/internal/judge"
)

func TestMain(m *testing.M) { judge.Main(m) }

// removal is a way to choose the docs to purge.
type removal struct {
	name    string
	removes func(doc, docs int) bool
}

var (
	first      = removal{"first", func(doc, _ int) bool { return doc == 0 }}
	last       = removal{"last", func(doc, docs int) bool { return doc == docs-1 }}
	middle     = removal{"middle", func(doc, docs int) bool { return docs/4 <= doc && doc < docs*3/4 }}
	allButOne  = removal{"all-but-one", func(doc, docs int) bool { return doc != docs/2 }}
	everything = removal{"everything", func(int, int) bool { return true }}
	scattered  = removal{"scattered", func(doc, docs int) bool {
		return doc == docs/2 || rand.NewPCG(uint64(doc), uint64(docs)).Uint64()%3 == 0
	}}

	usualRemovals = []removal{first, last, scattered, allButOne}
)

func (r removal) docs(docs int) *roaring.Bitmap {
	removed := roaring.New()
	for doc := range docs {
		if r.removes(doc, docs) {
			removed.AddInt(doc)
		}
	}
	return removed
}
