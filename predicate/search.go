package predicate

import (
	"cmp"
	"math/bits"
	"runtime"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"
)

const (
	// rowsPerPosting is how many ids can be scanned in the time it takes to read one id's bitmap.
	rowsPerPosting = 64
	// fewPostings are read whatever a scan would cost.
	fewPostings = 16
	// fewMembers is the size of set up to which comparing with each member beats hashing.
	fewMembers = 8
	// checkEvery is how many values are tested between looks at the context.
	checkEvery = 4096
	// rowsPerCore is the least number of raw values that are worth a goroutine.
	rowsPerCore = 32 << 10
)

// search finds the rows of one column that have a value with the wanted verdict, by the cheapest way that it offers.
type search struct {
	*evaluation
	data   *ColumnData
	tester *tester
	want   verdict
	// verdicts has those of the dictionary's values that have been tested.
	verdicts []verdict
}

func (s *search) find(rows *roaring.Bitmap) (*roaring.Bitmap, error) {
	n, stats := s.tester.leaf, s.data.Stats
	plain := len(n.steps) == 0
	switch {
	case rows.IsEmpty(), plain && n.op == opNotNull:
		return rows, nil
	case stats.Constant != nil && s.tester.test(*stats.Constant) == s.want:
		return rows, nil
	case stats.Constant != nil, plain && n.nonePass(stats, s.lake):
		return roaring.New(), nil
	case plain && n.column.Type.isInteger() && n.allPass(stats, s.lake):
		return rows, nil
	case plain && n.op == opIn && s.want == pass && s.data.Candidates != nil && n.set.len() <= fewMembers:
		return s.findAmongCandidates(rows)
	case s.data.Dictionary != nil:
		return s.findByDictionary(rows)
	case plain && n.op == opRange && s.data.RangeIndex != nil && (n.column.Type.isInteger() || n.column.Type.isFloat() && stats.NoNaN):
		low, high, ok := n.interval.closed(n.column.Type)
		if !ok {
			return roaring.New(), nil
		}
		return s.findInRangeIndex(rows, low, high)
	}
	return s.scan(rows)
}

func (s *search) findAmongCandidates(rows *roaring.Bitmap) (*roaring.Bitmap, error) {
	values := make([]Value, s.tester.leaf.set.len())
	for i := range values {
		values[i] = s.tester.leaf.set.value(i)
	}
	candidates, err := s.data.Candidates(values)
	if err != nil {
		return nil, err
	}
	if rows = roaring.And(rows, candidates); rows.IsEmpty() {
		return rows, nil
	}
	return s.scan(rows)
}

func (s *search) findInRangeIndex(rows *roaring.Bitmap, low, high Value) (*roaring.Bitmap, error) {
	indexed, exact, err := s.data.RangeIndex(low, high)
	if err != nil {
		return nil, err
	}
	if rows = roaring.And(rows, indexed); exact || rows.IsEmpty() {
		return rows, nil
	}
	return s.scan(rows)
}

// idRun is the dictionary ids from first to last inclusive.
type idRun struct{ first, last int }

func (s *search) findByDictionary(rows *roaring.Bitmap) (*roaring.Bitmap, error) {
	dictionary, count := s.data.Dictionary, int(rows.GetCardinality())
	runs, ok := s.lookUp()
	if !ok {
		// A dictionary that nothing indexes may not cover every block, so only a scan can rule rows out.
		if s.data.Postings == nil || count < dictionary.Len {
			return s.scan(rows)
		}
		var err error
		if runs, err = s.testDictionary(); err != nil {
			return nil, err
		}
	}
	ids := 0
	for _, run := range runs {
		ids += run.last - run.first + 1
	}
	switch {
	case s.data.Postings != nil && ids <= max(fewPostings, count/rowsPerPosting):
		return s.findInPostings(rows, runs)
	case s.data.RangeIndex != nil && len(runs) == 1:
		return s.findInRangeIndex(rows, Value{Int: int64(runs[0].first)}, Value{Int: int64(runs[0].last)})
	case ids == 0 && dictionary.Sorted && !s.lake:
		return roaring.New(), nil
	}
	if ok {
		s.remember(runs)
	}
	return s.scan(rows)
}

// lookUp finds the passing ids by binary search, where that is possible and beats reading the dictionary.
func (s *search) lookUp() (runs []idRun, ok bool) {
	n, dictionary, o := s.tester.leaf, s.data.Dictionary, s.tester.order
	if !dictionary.Sorted || !n.isLookup() || n.op == opIn && (n.set.len()-1)*2*bits.Len(uint(dictionary.Len)) > dictionary.Len {
		return nil, false
	}
	add := func(r interval) {
		first := sort.Search(dictionary.Len, func(id int) bool { return !r.below(o, dictionary.At(id)) })
		end := sort.Search(dictionary.Len, func(id int) bool { return r.above(o, dictionary.At(id)) })
		if first < end {
			runs = append(runs, idRun{first, end - 1})
		}
	}
	if n.op == opRange {
		add(n.interval)
		return runs, true
	}
	for i := range n.set.len() {
		// Equal values can be several entries: 1.0 and 1.00, or the two zeros.
		v := n.set.value(i)
		add(interval{low: &v, high: &v})
	}
	return runs, true
}

func (s *search) remember(runs []idRun) {
	s.verdicts = make([]verdict, s.data.Dictionary.Len)
	for id := range s.verdicts {
		s.verdicts[id] = fail
	}
	for _, run := range runs {
		for id := run.first; id <= run.last; id++ {
			s.verdicts[id] = pass
		}
	}
}

func (s *search) testDictionary() ([]idRun, error) {
	var runs []idRun
	s.verdicts = make([]verdict, s.data.Dictionary.Len)
	for id := range s.verdicts {
		if id%checkEvery == 0 && s.ctx.Err() != nil {
			return nil, s.ctx.Err()
		}
		if s.verdicts[id] = s.tester.test(s.data.Dictionary.At(id)); s.verdicts[id] != s.want {
			continue
		}
		if last := len(runs) - 1; last >= 0 && runs[last].last == id-1 {
			runs[last].last = id
		} else {
			runs = append(runs, idRun{id, id})
		}
	}
	return runs, nil
}

func (s *search) findInPostings(rows *roaring.Bitmap, runs []idRun) (*roaring.Bitmap, error) {
	postings := make([]*roaring.Bitmap, len(runs))
	for i, run := range runs {
		var err error
		if postings[i], err = s.data.Postings(run.first, run.last); err != nil {
			return nil, err
		}
	}
	return roaring.And(rows, roaring.FastOr(postings...)), nil
}

// scan shares many raw values among the cores. A dictionary's values are tested once each, and so by one.
func (s *search) scan(rows *roaring.Bitmap) (*roaring.Bitmap, error) {
	count := int(rows.GetCardinality())
	parts := min(runtime.GOMAXPROCS(0), count/rowsPerCore)
	if parts < 2 || !s.data.ScansAtOnce || s.data.Dictionary != nil {
		return s.scanAlone(rows)
	}
	var group errgroup.Group
	found, from := make([]*roaring.Bitmap, parts), uint64(0)
	for i := range found {
		last, _ := rows.Select(uint32((i+1)*count/parts - 1)) // It fails only past the last row.
		share := roaring.New()
		share.AddRange(from, uint64(last)+1)
		share.And(rows)
		from = uint64(last) + 1
		group.Go(func() (err error) {
			own := *s
			own.tester = newTester(s.tester.leaf, s.lake)
			found[i], err = own.scanAlone(share)
			return cmp.Or(err, own.tester.err)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return roaring.FastOr(found...), nil
}

func (s *search) scanAlone(rows *roaring.Bitmap) (*roaring.Bitmap, error) {
	if s.data.Dictionary != nil && s.verdicts == nil {
		s.verdicts = make([]verdict, s.data.Dictionary.Len)
	}
	found := roaring.New()
	var passed []uint32
	err := s.scanRows(s.data, rows, func(b *Block, batch []uint32) {
		passed = passed[:0]
		for _, row := range batch {
			for i, end := b.valuesOf(row); i < end; i++ {
				if s.verdictAt(b, i) == s.want {
					passed = append(passed, row)
					break
				}
			}
		}
		found.AddMany(passed)
	})
	return found, err
}

func (s *search) verdictAt(b *Block, i int) verdict {
	if len(b.IDs) == 0 {
		return s.tester.test(b.value(i))
	}
	id := b.IDs[i]
	if s.verdicts[id] == 0 {
		s.verdicts[id] = s.tester.test(s.data.Dictionary.At(int(id)))
	}
	return s.verdicts[id]
}
