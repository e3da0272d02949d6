//go:build integration

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/integration/bench/dataset"
)

// served times purges on a new fleet, from their submission until the last is complete, and has Pinot check the result.
// The minion starts once they are all waiting. The memory is the scheduler's.
func (b *bench) served(set dataset.Set, predicates ...string) (spent cost, err error) {
	s, err := b.newSandbox(set)
	defer s.remove()
	if err != nil {
		return cost{}, err
	}
	var rows int
	err = b.withFleet(s, func(f *fleet) (err error) {
		start := time.Now()
		var submissions errgroup.Group
		for _, sql := range predicates {
			submissions.Go(func() error { return f.submit(sql) })
		}
		if err := submissions.Wait(); err != nil {
			return err
		}
		if err := f.addMinion(); err != nil {
			return err
		}
		if rows, err = f.await(); err != nil {
			return err
		}
		spent.Wall = time.Since(start)
		spent.PeakBytes, err = f.schedulerPeakBytes()
		return err
	})
	if err != nil {
		return cost{}, err
	}
	return spent, b.sampled(s, "("+strings.Join(predicates, ") OR (")+")", rows)
}

// judgedSegments is how many of a store's segments Pinot counts.
const judgedSegments = 20

// sampled is counted, on the first segments of a store whose segments all lose the same number of rows.
func (b *bench) sampled(s sandbox, where string, rowsPurged int) error {
	if all := s.set.Segments; all > judgedSegments {
		if rowsPurged%all != 0 {
			return fmt.Errorf("%d rows were purged from %d segments that match alike", rowsPurged, all)
		}
		s.set.Segments, rowsPurged = judgedSegments, rowsPurged/all*judgedSegments
	}
	return b.counted(where)(s, rowsPurged)
}

// tenTimesTheSegments runs the larger size once, as that averages out its own noise, and takes the median of the smaller.
func tenTimesTheSegments(b *bench) ([]result, error) {
	const smallSegmentRows = 100
	many, err := dataset.Built(dataset.Spans(), b.scaled(10_000, 20), smallSegmentRows)
	if err != nil {
		return nil, err
	}
	tenth := many
	tenth.Segments /= 10
	runs := make([]cost, b.repeats)
	for i := range runs {
		if runs[i], err = b.served(tenth, dataset.FewRows); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(runs, func(x, y cost) int { return cmp.Compare(x.Wall, y.Wall) })
	fewer := runs[len(runs)/2]
	more, err := b.served(many, dataset.FewRows)
	work := fmt.Sprintf("%s / %s segments: ", describe(many), comma(tenth.Segments))
	return []result{
		timeRatio(work+"time", more.Wall, fewer.Wall, atMost(11)),
		sizeRatio(work+"the scheduler's peak memory", more.PeakBytes, fewer.PeakBytes, atMost(2)),
	}, err
}

func tenRequests(b *bench) ([]result, error) {
	set, err := spansWork.data(b)
	if err != nil {
		return nil, err
	}
	var tenants []string
	for i := range 10 {
		tenants = append(tenants, fmt.Sprintf("tenantId = 'tenant-%d'", 10+i))
	}
	one, err := b.fastest(func() (cost, error) { return b.served(set, tenants[0]) })
	if err != nil {
		return nil, err
	}
	ten, err := b.fastest(func() (cost, error) { return b.served(set, tenants...) })
	return []result{timeRatio(describe(set)+": ten requests / one", ten.Wall, one.Wall, atMost(1.5))}, err
}

func throughREST(b *bench) ([]result, error) {
	set, local, err := spansWork.fewRows(b)
	if err != nil {
		return nil, err
	}
	run, err := b.fastest(func() (cost, error) { return b.served(set, dataset.FewRows) })
	if err != nil {
		return nil, err
	}
	plan, err := b.fastest(func() (cost, error) { return b.servedDryRun(set) })
	return []result{
		timeRatio(describe(set)+": a purge through REST / `segpurge run`", run.Wall, local.Wall, target{}),
		timeRatio(describe(set)+": a dry run through REST / `segpurge run`", plan.Wall, local.Wall, target{}),
	}, err
}

func (b *bench) servedDryRun(set dataset.Set) (spent cost, err error) {
	s, err := b.newSandbox(set)
	defer s.remove()
	if err != nil {
		return cost{}, err
	}
	err = b.withFleet(s, func(f *fleet) error {
		start := time.Now()
		plan, err := f.dryRun(dataset.FewRows)
		spent.Wall = time.Since(start)
		if want := int64(set.Segments * dataset.ErasedRows); err == nil && plan.Summary.MatchingRows != want {
			return fmt.Errorf("the dry run found %d rows, want %d", plan.Summary.MatchingRows, want)
		}
		return err
	})
	return spent, err
}
