package upsert_test

import (
	"fmt"
	"log"
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/segpurge/segpurge/upsert"
)

func TestWhichVersionIsCurrent(t *testing.T) {
	early, late := &upsert.Segment{Name: "z", Created: 1}, &upsert.Segment{Name: "a", Created: 2}
	second := &upsert.Segment{Name: "t__0__2__x", FromStream: true, Sequence: 2, Created: 9}
	tenth := &upsert.Segment{Name: "t__0__10__x", FromStream: true, Sequence: 10, Created: 1}
	at := func(s *upsert.Segment, values ...any) upsert.Version {
		return upsert.Version{Segment: s, Comparison: values}
	}
	for name, c := range map[string]struct{ loser, winner upsert.Version }{
		"greater value":          {at(late, int64(-1)), at(early, int64(1))},
		"later row":              {at(early), upsert.Version{Segment: early, Doc: 1}},
		"later segment":          {at(early, "x"), at(late, "x")},
		"higher sequence":        {at(second), at(tenth)},
		"stream against upload":  {at(late), at(second)},
		"upload's standard name": {at(early), at(&upsert.Segment{Name: "a__t__0__1__x", Created: 1})},
		"the broker's word":      {at(late), upsert.Version{Segment: early, Served: true}},
		"a spare file":           {at(&upsert.Segment{Name: "z", Copy: true}, int64(2)), at(early, int64(1))},
		"UTF-16 order":           {at(late, "😀"), at(early, "\uFFFC")},
		"unsigned bytes":         {at(late, []byte{1}), at(early, []byte{0x80})},
		"NaN":                    {at(late, math.Inf(1)), at(early, math.NaN())},
		"minus zero":             {at(late, math.Copysign(0, -1)), at(early, 0.0)},
		"decimals":               {at(late, big.NewRat(9, 1)), at(early, big.NewRat(21, 2))},
		"null comes first":       {at(late, nil, int64(9)), at(early, int64(-5), nil)},
		"second column":          {at(late, "x", int64(1)), at(early, "x", int64(2))},
	} {
		t.Run(name, func(t *testing.T) {
			for _, winnerMatches := range []bool{false, true} {
				c.loser.Matches, c.winner.Matches = !winnerMatches, winnerMatches
				for _, versions := range [][]upsert.Version{{c.loser, c.winner}, {c.winner, c.loser}} {
					require.Equal(t, winnerMatches, keysOf(planOf(t, versions...)) == 1)
				}
			}
		})
	}
}

func planOf(t *testing.T, versions ...upsert.Version) []upsert.Step {
	var ledger upsert.Ledger
	for _, v := range versions {
		require.NoError(t, ledger.Add([]byte("key"), v))
	}
	return ledger.Plan(false)
}

func keysOf(steps []upsert.Step) (keys int64) {
	for _, step := range steps {
		keys += step.Keys
	}
	return keys
}

func TestAnUndecidedTieMarksOnlyWhatMatches(t *testing.T) {
	steps := planOf(t,
		upsert.Version{Segment: &upsert.Segment{Name: "old"}, Comparison: []any{int64(1)}},
		upsert.Version{Segment: &upsert.Segment{Name: "a"}, Comparison: []any{int64(2)}},
		upsert.Version{Segment: &upsert.Segment{Name: "b"}, Comparison: []any{int64(2)}, Matches: true})
	require.Len(t, steps, 1)
	require.Equal(t, "b", steps[0].Segment.Name)
}

func TestEachPartitionHasItsOwnKeys(t *testing.T) {
	steps := planOf(t,
		upsert.Version{Segment: &upsert.Segment{Name: "a", Partition: "0", Created: 1}},
		upsert.Version{Segment: &upsert.Segment{Name: "b", Partition: "1", Created: 2}, Matches: true})
	require.Len(t, steps, 1)
	require.Equal(t, "b", steps[0].Segment.Name)
}

func TestValuesThatCannotBeComparedAreRefused(t *testing.T) {
	var ledger upsert.Ledger
	add := func(values ...any) error {
		return ledger.Add(nil, upsert.Version{Segment: &upsert.Segment{}, Comparison: values})
	}
	require.NoError(t, add(int64(1)))
	for _, values := range [][]any{{"1"}, {1}, {}, {int64(1), int64(1)}} {
		require.ErrorIs(t, add(values...), upsert.ErrComparison)
	}
}

// row is in a model table, whose rows are in the order of their segments' creation and then of their docs.
type row struct {
	upsert.Version
	key  byte
	time int
}

type model []*row

// visible is what a server that loads the rows shows, after a compaction that has dropped some marked ones.
func (m model) visible(compacted func(*row) bool) (rows []*row) {
	winners := map[byte]*row{}
	for _, r := range m {
		if winner := winners[r.key]; !compacted(r) && (winner == nil || r.time >= winner.time) {
			winners[r.key] = r
		}
	}
	for _, r := range m {
		if winners[r.key] == r && !r.Marked {
			rows = append(rows, r)
		}
	}
	return rows
}

func (m model) plan(t *rapid.T, erase bool) []upsert.Step {
	var ledger upsert.Ledger
	for _, r := range m {
		if slices.ContainsFunc(m, func(other *row) bool { return other.key == r.key && other.Matches }) {
			require.NoError(t, ledger.Add([]byte{r.key}, r.Version))
		}
	}
	return ledger.Plan(erase)
}

func (m model) apply(step upsert.Step, erase bool) {
	for _, r := range m {
		if r.Segment == step.Segment && step.Marks.Docs.Contains(r.Doc) {
			r.Marked, r.Erased, r.Matches = true, erase, r.Matches && !erase
		}
	}
}

func drawModel(t *rapid.T) (m model) {
	for s := range rapid.IntRange(1, 5).Draw(t, "segments") {
		segment := &upsert.Segment{Name: fmt.Sprint(9 - s), Created: int64(s)}
		for doc := range uint32(rapid.IntRange(1, 6).Draw(t, "docs")) {
			r := &row{key: rapid.ByteMax(3).Draw(t, "key"), time: rapid.IntRange(0, 3).Draw(t, "time")}
			r.Version = upsert.Version{Segment: segment, Doc: doc, Comparison: []any{int64(r.time)}, Matches: rapid.Bool().Draw(t, "matches")}
			m = append(m, r)
		}
	}
	return m
}

// Whichever steps land before the plan is made again, no hidden row shows, and the same keys go in the end.
func TestNoStopOrCompactionRevivesARow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, erase, interrupted := drawModel(t), rapid.Bool().Draw(t, "erase"), rapid.Bool().Draw(t, "interrupted")
		never := func(*row) bool { return false }
		before := m.visible(never)
		survivors := slices.DeleteFunc(slices.Clone(before), func(r *row) bool { return r.Matches })
		shouldGo := map[*row]bool{}
		for _, r := range m {
			shouldGo[r] = r.Matches || !slices.ContainsFunc(survivors, func(s *row) bool { return s.key == r.key })
		}
		require.EqualValues(t, len(before)-len(survivors), keysOf(m.plan(t, erase)))

		rounds, counted := 0, 0
		for steps := m.plan(t, erase); len(steps) > 0; steps = m.plan(t, erase) {
			steps = slices.DeleteFunc(steps, func(step upsert.Step) bool { return step.Deferred })
			require.NotEmpty(t, steps)
			if rounds++; interrupted {
				steps = rapid.Permutation(steps).Draw(t, "order")[:1]
			}
			for _, step := range steps {
				require.False(t, step.Marks.Docs.IsEmpty())
				m.apply(step, erase)
				counted += int(step.Marks.Visible.GetCardinality())
				require.Subset(t, before, m.visible(func(r *row) bool { return r.Marked && r.Segment == step.Segment }))
			}
		}
		require.True(t, interrupted || rounds <= 2)
		require.ElementsMatch(t, survivors, m.visible(never))
		require.Equal(t, len(before)-len(survivors), counted)
		for _, r := range m {
			require.Equal(t, shouldGo[r], r.Marked)
		}
	})
}

func FuzzMarks(f *testing.F) {
	for _, docs := range []*roaring.Bitmap{roaring.New(), roaring.BitmapOf(1, 70000)} {
		stored, err := upsert.Marks{Docs: docs, Visible: docs}.MarshalBinary()
		require.NoError(f, err)
		var marks upsert.Marks
		require.NoError(f, marks.UnmarshalBinary(stored))
		require.True(f, marks.Docs.Equals(docs) && marks.Visible.Equals(docs))
		require.Error(f, marks.UnmarshalBinary(stored[:len(stored)-1]))
		f.Add(stored)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var marks upsert.Marks
		if marks.UnmarshalBinary(data) == nil {
			require.Equal(t, marks.Visible.GetCardinality(), marks.Docs.AndCardinality(marks.Visible))
		}
	})
}

func ExampleLedger() {
	monday, friday := &upsert.Segment{Name: "monday"}, &upsert.Segment{Name: "friday"}
	var ledger upsert.Ledger
	for _, v := range []upsert.Version{
		{Segment: monday, Doc: 7, Comparison: []any{int64(1)}},
		{Segment: friday, Doc: 3, Comparison: []any{int64(5)}, Matches: true},
	} {
		if err := ledger.Add([]byte("account-1"), v); err != nil {
			log.Fatal(err)
		}
	}
	for _, step := range ledger.Plan(false) {
		fmt.Println(step.Segment.Name, step.Marks.Docs, "keys:", step.Keys, "deferred:", step.Deferred)
	}
	// Output:
	// friday {} keys: 1 deferred: true
	// monday {7} keys: 0 deferred: false
}
