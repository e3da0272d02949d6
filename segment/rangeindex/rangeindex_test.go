package rangeindex

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/segpurge/segpurge/segment/stored"
)

var (
	someInts   = []int64{math.MinInt64, math.MinInt32, -7, -1, 0, 1, 2, 1000, math.MaxInt32, 1<<53 + 1, math.MaxInt64}
	someFloats = []float64{math.NaN(), math.Inf(-1), -1e300, -2.5, -1e-60, math.Copysign(0, -1), 0, 1e-60, 0.1, 0.5, 1e300, math.Inf(1)}
)

func drawValue(t *rapid.T, kind stored.Type) []byte {
	switch kind {
	case stored.Int:
		return stored.FromInt(int32(rapid.SampledFrom(someInts).Draw(t, "int")))
	case stored.Long:
		return stored.FromLong(rapid.SampledFrom(someInts).Draw(t, "long"))
	case stored.Float:
		return stored.FromFloat(float32(rapid.SampledFrom(someFloats).Draw(t, "float")))
	}
	return stored.FromDouble(rapid.SampledFrom(someFloats).Draw(t, "double"))
}

func isBetween(kind stored.Type, value, low, high []byte) bool {
	if isFloat(kind) {
		return stored.Float64(low) <= stored.Float64(value) && stored.Float64(value) <= stored.Float64(high)
	}
	return stored.Int64(low) <= stored.Int64(value) && stored.Int64(value) <= stored.Int64(high)
}

func TestBetweenAgreesWithAScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom([]stored.Type{stored.Int, stored.Long, stored.Float, stored.Double}).Draw(t, "type")
		docs, run := rapid.SampledFrom([]int{1, 63, 65, 700, blockDocs, blockDocs + 70}).Draw(t, "docs"), rapid.SampledFrom([]int{1, 900}).Draw(t, "run")
		pool := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) []byte { return drawValue(t, kind) }), 1, 8).Draw(t, "values")
		random, values, numbers := rand.New(rand.NewPCG(1, 2)), make([][]byte, docs), Numbers{Type: kind}
		for doc := range values {
			if values[doc] = pool[min(random.IntN(60), len(pool)-1)]; doc%run > 0 {
				values[doc] = values[doc-1]
			}
			numbers.Ranks = append(numbers.Ranks, kind.Rank(values[doc]))
		}
		index, err := Open(Build(rapid.IntRange(Bucketed, Sliced).Draw(t, "version"), numbers, nil, nil), kind, docs)
		require.NoError(t, err)
		require.NoError(t, index.Check(numbers, nil))
		wide := map[bool]stored.Type{false: stored.Long, true: stored.Double}[isFloat(kind)]
		for range 8 {
			low, high, want := drawValue(t, wide), drawValue(t, wide), roaring.New()
			for doc, value := range values {
				if isBetween(kind, value, low, high) {
					want.AddInt(doc)
				}
			}
			got, exact, err := index.Between(low, high)
			require.NoError(t, err)
			require.True(t, roaring.AndNot(want, got).IsEmpty(), "docs are missing")
			require.True(t, !exact || want.Equals(got), "it claims to be exact")
			require.True(t, exact || isFloat(kind) || index.Version() == Bucketed)
		}
	})
}

func TestCheckFindsAChangedRow(t *testing.T) {
	for version := Bucketed; version <= Sliced; version++ {
		index, err := Open(Build(version, Numbers{Type: stored.Int, Ranks: []int64{5, 1, 9, 5}}, nil, nil), stored.Int, 4)
		require.NoError(t, err)
		require.ErrorIs(t, index.Check(Numbers{Type: stored.Int, Ranks: []int64{5, 1, 9, 1}}, nil), errDisagrees)
	}
}

func FuzzOpen(f *testing.F) {
	numbers := Numbers{Type: stored.Int, Ranks: []int64{5, 1, 9, 5, 5, 5, 5, 5}}
	f.Add(Build(Bucketed, numbers, nil, nil))
	f.Add(Build(Sliced, numbers, nil, nil))
	f.Fuzz(func(t *testing.T, payload []byte) {
		index, err := Open(payload, stored.Int, len(numbers.Ranks))
		if err != nil {
			require.Regexp(t, "^(corrupt|unsupported): ", err)
			return
		}
		docs, _, err := index.Between(stored.FromLong(5), stored.FromLong(8))
		if index.Check(numbers, nil) == nil {
			require.NoError(t, err)
			require.True(t, docs.Contains(0) && int(docs.Maximum()) < len(numbers.Ranks))
		}
	})
}
