package delta

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// erasure takes one request's rows out of the table's past.
type erasure struct {
	*Table
	request   table.Request
	retention retention
	now       time.Time
	// stored are the files outside the log, by place.
	stored  map[place]segstore.Object
	snap    *snapshot
	listing *logListing
	history *history

	mu sync.Mutex
	// tainted are the files of past versions that hold or held matches, or may. It is true for those that are gone.
	tainted map[place]bool
	deleted []string
	expired []string
	copies  []table.Copy
}

func (t *Table) erase(ctx context.Context, request table.Request, changes []*change, report *table.Verification) error {
	e := &erasure{Table: t, request: request, now: time.Now(), tainted: map[place]bool{}}
	err := e.survey(ctx)
	if err != nil {
		return err
	}
	for _, c := range changes {
		if past := e.history.files[c.Place]; past != nil {
			past.purged = true
		}
	}
	if err = e.vacuum(ctx); err == nil {
		err = e.cleanLog(ctx)
	}
	if err == nil {
		report.Notes = append(report.Notes, e.checkStore(ctx)...)
	}
	for i, key := range e.deleted {
		e.deleted[i] = displayName(key)
	}
	slices.Sort(e.deleted)
	slices.SortFunc(e.copies, byUrgency)
	report.Remaining = e.copies
	report.Stages = append(report.Stages,
		table.Stage{Name: "expired", Unit: "snapshots", Count: int64(len(e.expired)), Items: e.expired},
		table.Stage{Name: "deleted", Unit: "files", Count: int64(len(e.deleted)), Items: e.deleted})
	return err
}

// byUrgency puts first the copies that make the request incomplete, as a long list is shown cut short.
func byUrgency(a, b table.Copy) int {
	switch {
	case a.Incomplete == b.Incomplete:
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Location, b.Location))
	case a.Incomplete:
		return -1
	}
	return 1
}

func displayName(key string) string {
	if strings.HasPrefix(key, logFolder+"/") {
		return key
	}
	return lake.FileName(key)
}

// survey lists the files before it reads the log, so that one committed in between is not taken for an orphan.
func (e *erasure) survey(ctx context.Context) (err error) {
	if e.stored, err = e.listStored(ctx); err != nil {
		return err
	}
	if err := e.readLog(ctx); err != nil {
		return err
	}
	if refusal := e.snap.readOnly(); refusal != nil {
		return refusal
	}
	if err := e.serves(e.snap, e.request); err != nil {
		return err
	}
	e.retention, err = e.snap.retention(e.request.Options.HistoryRetention)
	return err
}

func (e *erasure) readLog(ctx context.Context) (err error) {
	if e.snap, e.listing, err = e.load(ctx, -1); err != nil {
		return err
	}
	e.history, err = e.store.readHistory(ctx, e.listing, func(p place) bool { return e.snap.byPlace[p] != nil })
	return err
}

// listStored leaves out the log, and any table that lies inside this one's folder.
func (e *erasure) listStored(ctx context.Context) (map[place]segstore.Object, error) {
	stored, tables := map[place]segstore.Object{}, map[string]bool{}
	for object, err := range e.store.List(ctx, "") {
		if err != nil {
			return nil, fmt.Errorf("list the table's files: %w", err)
		}
		if owner, _, inLog := strings.Cut("/"+object.Key, "/"+logFolder+"/"); inLog {
			tables[strings.TrimPrefix(owner, "/")] = true
		} else {
			stored[place(object.Key)] = object
		}
	}
	for p := range stored {
		for folder := path.Dir(string(p)); folder != "."; folder = path.Dir(folder) {
			if tables[folder] {
				delete(stored, p)
			}
		}
	}
	return stored, nil
}

// over reports whether something last needed at a time may go. A retention of 0 trusts no clock.
func (e *erasure) over(needed time.Time, kept time.Duration) bool {
	return kept == 0 || e.now.Sub(needed) >= kept
}

func until(needed time.Time, kept time.Duration) string {
	if kept == forever {
		return "with --history-retention, as delta.enableExpiredLogCleanup is false"
	}
	return "with --erase after " + needed.Add(kept).UTC().Format(time.RFC3339)
}

func (e *erasure) hold(kind, location, goes string) {
	e.note(table.Copy{Kind: kind, Location: location, Goes: goes, Incomplete: true})
}

func (e *erasure) note(remaining table.Copy) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.copies = append(e.copies, remaining)
}

func (e *erasure) delete(ctx context.Context, key string) error {
	if err := e.store.remove(ctx, key); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.deleted = append(e.deleted, key)
	return nil
}

// checkStore removes what crashed writers of ours left half written, and reports what the store keeps of deleted files.
// Credentials may allow neither, which is said in a note.
func (e *erasure) checkStore(ctx context.Context) (notes []string) {
	left, err := e.store.Sweep(ctx, "")
	if err != nil {
		notes = append(notes, "Unfinished writes could not be listed, so they were not checked.")
	}
	if len(left) > 0 {
		e.note(table.Copy{Kind: "unfinished write", Location: e.store.Location(""), Goes: "when its writer ends, or with a later --erase"})
	}
	deleted := map[string]bool{}
	for _, key := range e.deleted {
		deleted[key] = true
	}
	for object, err := range e.store.OldVersions(ctx, "") {
		if err != nil {
			return append(notes, "Old object versions could not be listed, so they were not checked.")
		}
		if _, tainted := e.tainted[place(object.Key)]; tainted || deleted[object.Key] {
			e.hold("object version", displayName(object.Key)+"?versionId="+object.VersionID,
				"when the bucket's lifecycle rule expires it, or it is deleted by its version id")
		}
	}
	return notes
}
