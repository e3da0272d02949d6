package rewrite

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/segmenttest"
	"github.com/segpurge/segpurge/segment/stored"
)

const benchmarkDocs = 200_000

func benchmarkArchive(b *testing.B, encoding segment.Encoding) []byte {
	spec, random := segment.Spec{Name: "benchmark"}, rand.New(rand.NewPCG(1, 1))
	for _, t := range []stored.Type{stored.Int, stored.Long, stored.Double, stored.String} {
		for _, distinct := range []int{10, 1000, 100_000} {
			c := segment.ColumnSpec{Name: fmt.Sprint(t, distinct), Type: t, Encoding: encoding}
			for range benchmarkDocs {
				c.Values = append(c.Values, valueOf(t, len(awkwardText)+random.IntN(distinct)))
			}
			spec.Columns = append(spec.Columns, c)
		}
	}
	return segmenttest.Build(b, spec)
}

func BenchmarkOpenAndDrop(b *testing.B) {
	half := roaring.New()
	for random := rand.New(rand.NewPCG(2, 2)); half.GetCardinality() < benchmarkDocs/2; {
		half.AddInt(random.IntN(benchmarkDocs))
	}
	for _, shape := range []struct {
		name     string
		encoding segment.Encoding
	}{{"dictionary", segment.Encoding{}}, {"indexed", segment.Encoding{Inverted: true, RangeVersion: 2}}, {"raw", segment.Encoding{Storage: segment.Raw}}} {
		archive := benchmarkArchive(b, shape.encoding)
		for _, dropped := range []*roaring.Bitmap{roaring.BitmapOf(7), half} {
			b.Run(fmt.Sprintf("columns=%s/rows=%d/deleted=%d", shape.name, benchmarkDocs, dropped.GetCardinality()), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					old, err := segment.Open(bytes.NewReader(archive), "benchmark")
					require.NoError(b, err)
					result, err := Drop(context.Background(), old, dropped, Options{Consume: true})
					require.NoError(b, err)
					b.SetBytes(old.UnpackedSize)
					result.Close()
					old.Close()
				}
			})
		}
	}
}
