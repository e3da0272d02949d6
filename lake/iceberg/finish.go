package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/table"
)

const (
	// maxReplans bounds how often an erasure plans its own commits again after a conflict.
	maxReplans = 4
	// maxScrubs is the commits that clear a snapshot: one removes delete files, and one the entries that this leaves.
	maxScrubs = 2

	beyondReach = "Replicas, clones and backups of the table's storage were not checked."
	untilErased = "when the request is run again with --erase"
)

// Finish names the files that still hold the rows. For an erasure it first clears the values from the current
// snapshot's metadata, expires history, and deletes the files that this frees.
func (t *Table) Finish(ctx context.Context, request table.Request, outcomes []table.Outcome) (table.Verification, error) {
	hidden := table.Stage{Name: "hidden", Unit: "rows"}
	rewritten := table.Stage{Name: "rewritten", Unit: "files"}
	for _, outcome := range outcomes {
		for _, rows := range outcome.Rows {
			hidden.Count += rows
		}
		if outcome.Action == table.Rewrite || outcome.Action == table.Delete {
			rewritten.Count++
			rewritten.Items = append(rewritten.Items, outcome.Unit)
		}
	}
	e := &erasure{Table: t, request: request}
	var err error
	if request.Options.Erase {
		err = e.run(ctx)
	} else {
		err = e.nameHiddenRows(ctx, rewritten.Items)
	}
	if err != nil {
		return table.Verification{}, err
	}
	slices.SortFunc(e.remaining, func(a, b table.Copy) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Location, b.Location))
	})
	return table.Verification{
		Stages: []table.Stage{
			hidden, rewritten,
			{Name: "expired", Unit: "snapshots", Count: int64(len(e.expired)), Items: e.expired},
			{Name: "deleted", Unit: "files", Count: int64(len(e.deleted)), Items: e.deleted},
		},
		Remaining: e.remaining, Notes: append(e.notes, beyondReach),
	}, nil
}

// erasure is one call of Finish, and what it has to report.
type erasure struct {
	*Table
	request          table.Request
	expired, deleted []string
	remaining        []table.Copy
	notes            []string
}

func (e *erasure) reload(ctx context.Context) (*reader, error) {
	r, err := e.loadToChange(ctx)
	if err != nil {
		return nil, err
	}
	return r, r.accept(e.request)
}

func (e *erasure) nameHiddenRows(ctx context.Context, replaced []string) error {
	r, err := e.reload(ctx)
	if err != nil {
		return err
	}
	s, err := r.snapshot(ctx, r.CurrentSnapshot())
	if err != nil {
		return err
	}
	requests := []table.Request{e.request}
	candidates, err := r.candidates(ctx, s, requests)
	if err != nil {
		return err
	}
	for _, name := range replaced {
		e.remaining = append(e.remaining, table.Copy{Kind: "file of an earlier snapshot", Location: name, Goes: untilErased})
	}
	e.notes = append(e.notes, "Earlier snapshots, tags and branches were not searched, and still show the rows that they showed before.")
	var mu sync.Mutex
	return lake.Scan(ctx, len(candidates), func(ctx context.Context, i int) error {
		matches, err := r.match(ctx, candidates[i], requests, nil)
		if err == nil && hasRows(matches[0]) {
			mu.Lock()
			defer mu.Unlock()
			e.remaining = append(e.remaining, table.Copy{Kind: "hidden rows in a data file", Location: candidates[i].name(), Goes: untilErased})
		}
		return err
	})
}

func (e *erasure) run(ctx context.Context) error {
	s, kept, err := e.clearHistory(ctx)
	for replans := 0; errors.Is(err, table.ErrStale); replans++ {
		if replans == maxReplans {
			return table.Refuse("commit-conflict", "409: other writers committed first, %d times in a row", maxReplans+1)
		}
		s, kept, err = e.clearHistory(ctx)
	}
	if err != nil {
		return err
	}
	w, err := e.newSweep(ctx, s)
	if err != nil {
		return err
	}
	if w.current.collectsGarbage() {
		if err := errors.Join(w.followJournals(ctx), w.removeOldSummaries(ctx)); err != nil {
			return err
		}
	}
	if err := w.removeOrphans(ctx); err != nil {
		return err
	}
	unfinished, err := w.store.Sweep(ctx, "")
	if err != nil {
		return fmt.Errorf("remove unfinished writes: %w", err)
	}
	lake.RemoveEmptyPartitions(w.store)
	for _, location := range unfinished {
		w.leave(table.Copy{Kind: "write in progress", Location: lake.FileName(location), Goes: "it was not searched, and goes when its writer ends"})
	}
	for _, location := range slices.Sorted(maps.Keys(w.deleted)) {
		e.deleted = append(e.deleted, lake.FileName(location))
	}
	e.remaining = append(w.remaining, w.keptCopies(kept)...)
	e.notes = append(e.notes, "Every snapshot was searched, and the Parquet files and manifests under the table's location that no snapshot names.")
	return nil
}

// clearHistory scrubs the current snapshot and expires the earlier ones. It returns the survey that the expiry rested on.
func (e *erasure) clearHistory(ctx context.Context) (*survey, map[int64][]keeper, error) {
	for scrubs := 0; ; scrubs++ {
		r, err := e.reload(ctx)
		if err != nil {
			return nil, nil, err
		}
		s, err := r.survey(ctx, e.request)
		if err != nil {
			return nil, nil, err
		}
		d, err := s.scrub(ctx)
		if err != nil {
			return nil, nil, err
		}
		if d == nil || scrubs == maxScrubs {
			kept := s.keepers(e.request.Options.HistoryRetention, time.Now())
			e.expired, err = e.expire(ctx, s, s.expirable(kept))
			return s, kept, err
		}
		if err := e.publish(ctx, d, opReplace, uuid.NewString()); err != nil {
			return nil, nil, err
		}
	}
}

// keptCopies names each tag, branch or retention that keeps a copy, with the files that it keeps.
func (w *sweep) keptCopies(kept map[int64][]keeper) []table.Copy {
	files, until := map[keeper]map[string]bool{}, map[keeper]time.Time{}
	for _, s := range w.current.Snapshots() {
		paths, keepers := w.copiesIn(s.SnapshotID), kept[s.SnapshotID]
		if len(keepers) == 0 {
			keepers = []keeper{{kind: "snapshot", name: fmt.Sprint(s.SnapshotID), remedy: "when the catalog, which accepted its expiry, drops it"}}
		}
		for i := 0; i < len(keepers) && len(paths) > 0; i++ {
			k := keepers[i]
			if k.until = (time.Time{}); files[k] == nil {
				files[k] = map[string]bool{}
			}
			if keepers[i].until.After(until[k]) {
				until[k] = keepers[i].until
			}
			for _, path := range paths {
				files[k][path] = true
			}
		}
	}
	var copies []table.Copy
	for k, paths := range files {
		var names []string
		for _, path := range slices.Sorted(maps.Keys(paths)) {
			names = append(names, lake.FileName(path))
		}
		again := "run the request again after " + until[k].Add(time.Second).UTC().Format(time.RFC3339) + ", or with a shorter --history-retention"
		copies = append(copies, table.Copy{Kind: k.kind, Location: k.name + " (" + table.Abridge(names, ", ") + ")", Goes: cmp.Or(k.remedy, again), Incomplete: true})
	}
	return copies
}
