//go:build integration

package main

import (
	"fmt"
	"slices"

	"github.com/segpurge/segpurge/integration/bench/dataset"
)

// The cases in this file have no targets. Each is set against the nearest plain purge, to show where to look next.

func startUp(b *bench) ([]result, error) {
	set, err := dataset.BuiltByPinot(b.pinot, dataset.Spans(), 1, fewestRows)
	if err != nil {
		return nil, err
	}
	help, err := b.fastest(func() (cost, error) {
		spent, _, err := sandbox{dir: b.work}.measure(b.program("segpurge"), "--help")
		return spent, err
	})
	if err != nil {
		return nil, err
	}
	plan, err := b.read(set, "plan", where(dataset.FewRows)...)
	if err != nil {
		return nil, err
	}
	run, err := b.purge(job{set: set, flags: where(dataset.FewRows), verify: b.compared(dataset.FewRows)})
	return []result{
		timeRatio(describe(set)+": plan / --help", plan.Wall, help.Wall, target{}),
		timeRatio(describe(set)+": run / --help", run.Wall, help.Wall, target{}),
	}, err
}

func dryRun(b *bench) ([]result, error) {
	set, run, err := spansWork.fewRows(b)
	if err != nil {
		return nil, err
	}
	var results []result
	for _, verb := range []string{"plan", "count"} {
		spent, err := b.read(set, verb, where(dataset.FewRows)...)
		if err != nil {
			return nil, err
		}
		results = append(results, timeRatio(describe(set)+": "+verb+" / run", spent.Wall, run.Wall, target{}))
	}
	return results, nil
}

func jsonPredicates(b *bench) ([]result, error) {
	var results []result
	for _, c := range []struct {
		work          workload
		function, sql string
	}{
		{spansWork, "JSON_EXTRACT_SCALAR", `JSON_EXTRACT_SCALAR(attributes, '$.retry', 'INT', -1) = 2 AND ` +
			`JSON_EXTRACT_SCALAR(attributes, '$[''net.peer.port'']', 'INT', -1) < 2000`},
		{ordersWork, "JSON_MATCH", `JSON_MATCH(details, '"$.items[*].sku" < 200')`},
	} {
		set, plain, err := c.work.fewRows(b)
		if err != nil {
			return nil, err
		}
		run, err := b.purge(job{set: set, flags: where(c.sql, "--force"), verify: b.counted(c.sql)})
		if err != nil {
			return nil, err
		}
		results = append(results, timeRatio(describe(set)+": "+c.function+" / an indexed column", run.Wall, plain.Wall, target{}))
	}
	return results, nil
}

func starTree(b *bench) ([]result, error) {
	set, ours, err := ordersWork.fewRows(b)
	if err != nil {
		return nil, err
	}
	pinot, err := b.pinotPurge(set, ours.rows)
	return []result{timeRatio(describe(set)+", with a star-tree and a JSON index: Pinot's time / ours", pinot, ours.Wall, target{})}, err
}

func upsertKeys(b *bench) ([]result, error) {
	set, err := accountsWork.data(b)
	if err != nil {
		return nil, err
	}
	floor, _, err := b.floor(set)
	if err != nil {
		return nil, err
	}
	mark, erase, err := b.pair(
		job{set: set, flags: where(dataset.FewRows), verify: b.keyHidden},
		job{set: set, flags: where(dataset.FewRows, "--erase"), verify: b.keyErased},
	)
	return []result{
		timeRatio(describe(set)+": marking a key / only unpacking and repacking", mark.Wall, floor, target{}),
		timeRatio(describe(set)+": erasing a key / marking it", erase.Wall, mark.Wall, target{}),
	}, err
}

// keyHidden has Pinot's upsert bookkeeping confirm that queries lost the purged key's one row, and no other.
func (b *bench) keyHidden(s sandbox, _ int) error {
	before, err := b.pinot.Visible(s.set.Config(), s.set.Archive(0), s.set.Archive(1))
	if err != nil {
		return err
	}
	after, err := b.pinot.Visible(s.set.Config(), s.archive(0), s.archive(1))
	if err != nil {
		return err
	}
	for segment, docs := range before {
		versions, err := b.pinot.Match(s.set.Config(), s.set.Archive(segment), dataset.FewRows)
		if err != nil {
			return err
		}
		if want := slices.DeleteFunc(docs, func(doc uint32) bool { return slices.Contains(versions, doc) }); !slices.Equal(want, after[segment]) {
			return fmt.Errorf("segment %d shows %d rows, which are not the %d that it should", segment, len(after[segment]), len(want))
		}
	}
	return nil
}

func (b *bench) keyErased(s sandbox, rowsPurged int) error {
	for segment := range s.set.Segments {
		left, err := b.pinot.Match(s.set.Config(), s.archive(segment), dataset.FewRows+" AND email LIKE '%@example.com'")
		if err != nil {
			return err
		}
		if len(left) > 0 {
			return fmt.Errorf("segment %d still has the email of %d erased rows", segment, len(left))
		}
	}
	return b.keyHidden(s, rowsPurged)
}
