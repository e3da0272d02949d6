package pinot

import (
	"context"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"time"

	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// maxNamedCopies bounds the copies of one kind that a receipt names, beyond those that the purge itself left.
const maxNamedCopies = 1000

const (
	objectVersion = "object version"
	versionGoes   = "when a lifecycle rule expires it, or it is deleted by its version id"
	byHand        = "when it is deleted by hand"
)

var retentionSuffix = regexp.MustCompile(`__RETENTION_UNTIL__(\d{12})$`)

// copiesLeftBy says where an object's bytes will remain once it is replaced or deleted.
func (t *storeTable) copiesLeftBy(object segstore.Object) (copies []table.Copy) {
	if object.VersionID != "" {
		copies = append(copies, t.versionCopy(object))
	}
	if object.HardLinks > 0 {
		location := fmt.Sprintf("%d other name(s) of the old %s", object.HardLinks, t.catalog.store.Location(object.Key))
		copies = append(copies, table.Copy{Kind: "hard link", Location: location, Goes: byHand})
	}
	return copies
}

func (t *storeTable) versionCopy(object segstore.Object) table.Copy {
	return table.Copy{Kind: objectVersion, Location: t.catalog.store.Location(object.Key) + "?versionId=" + object.VersionID, Goes: versionGoes}
}

func (t *storeTable) Finish(ctx context.Context, request table.Request, outcomes []table.Outcome) (table.Verification, error) {
	s, err := t.scope(ctx)
	if err != nil {
		return table.Verification{}, err
	}
	files, err := t.scan(ctx, func(ctx context.Context, v *visit) error {
		if v.keep = false; isStray(v.name) {
			return v.identify(ctx)
		}
		return nil
	})
	if err != nil {
		return table.Verification{}, err
	}
	if err := checkOutcomes(files, outcomes); err != nil {
		return table.Verification{}, err
	}
	if len(files) == 0 {
		if err := t.checkStillThere(ctx, outcomes); err != nil {
			return table.Verification{}, err
		}
	}
	verification := table.Verification{
		Notes: []string{"No cluster was consulted: only the files in " + t.catalog.store.Location(t.name) + " were purged and checked. " +
			"A server that has loaded one of them keeps its old copy until that segment is pushed again."},
		Remaining: slices.Concat(t.strayCopies(files), streamCopies(s, files), t.unfinishedCopies(ctx), t.deletedCopies(ctx), t.oldVersions(ctx, outcomes)),
	}
	if s.Upsert != nil {
		verification.Remaining = append(verification.Remaining, s.UpsertCopies(request)...)
	}
	// A cancel must not pass for a place that could not be checked.
	return verification, ctx.Err()
}

// checkOutcomes looks for a file that a listing took on trust, and that is not the one that was written.
func checkOutcomes(files []*file, outcomes []table.Outcome) error {
	written := map[[2]string]int64{}
	for _, outcome := range outcomes {
		if outcome.BytesWritten > 0 {
			written[[2]string{outcome.Unit, outcome.NewVersion}] = outcome.BytesWritten
		}
	}
	for _, f := range files {
		if size, ok := written[[2]string{f.name, f.Version}]; ok && size != f.Size {
			return table.Refuse(RuleNotPurged, "the store acknowledged %d bytes for %s but holds %d", size, f.name, f.Size)
		}
	}
	return nil
}

// checkStillThere keeps a volume that is no longer mounted from passing for a table with no matches. On S3 a folder goes
// with its last object, so one that the purge itself emptied may be missing.
func (t *storeTable) checkStillThere(ctx context.Context, outcomes []table.Outcome) error {
	folders, err := t.catalog.folderNames(ctx)
	emptied := len(outcomes) > 0 && !slices.ContainsFunc(outcomes, func(o table.Outcome) bool { return o.BytesWritten > 0 })
	if err == nil && !slices.Contains(folders, t.name) && !emptied {
		return fmt.Errorf("%s has disappeared, so nothing in it could be checked", t.catalog.store.Location(t.name))
	}
	return err
}

func (t *storeTable) strayCopies(files []*file) []table.Copy {
	copies := copyList{rest: table.Copy{Kind: "file that is not a readable segment", Location: t.catalog.store.Location(t.name), Goes: byHand}}
	for _, f := range files {
		if f.fault != nil && !f.isUnreadableSegment() {
			copies.add(t.catalog.store.Location(f.Key), byHand)
		}
	}
	return copies.all()
}

func streamCopies(s scope, files []*file) []table.Copy {
	isConsumed := func(f *file) bool {
		_, consumed := ParseStreamName(f.segmentName())
		return consumed
	}
	if s.Type == Offline || s.Type == "" && !slices.ContainsFunc(files, isConsumed) {
		return nil
	}
	return []table.Copy{
		{Kind: "source stream", Location: "the stream that feeds " + s.Name, Goes: "under the stream's own retention"},
		{Kind: "consuming segments", Location: "the servers of " + s.Name, Goes: "when they are committed and the purge is run again"},
	}
}

// unfinishedCopies sweeps first, since a crashed purge for another request may have left these rows in its output.
func (t *storeTable) unfinishedCopies(ctx context.Context) []table.Copy {
	const goes = "when its writer finishes or gives up, or a later purge finds it abandoned"
	copies := copyList{rest: table.Copy{Kind: "unfinished write", Location: t.catalog.store.Location(t.name), Goes: goes}}
	left, err := t.catalog.store.Sweep(ctx, t.name)
	for _, location := range left {
		copies.add(location, goes)
	}
	copies.err = err
	return copies.all()
}

func (t *storeTable) deletedCopies(ctx context.Context) []table.Copy {
	const goes = "when the controller's retention of deleted segments ends"
	dir := deletedFolder + "/" + t.name
	copies := copyList{rest: table.Copy{Kind: "deleted segment, not read", Location: t.catalog.store.Location(dir), Goes: goes}}
	for object := range copies.of(t.catalog.store.List(ctx, dir)) {
		when := goes
		if stamp := retentionSuffix.FindStringSubmatch(object.Key); stamp != nil {
			if until, err := time.Parse("200601021504", stamp[1]); err == nil {
				when = "when a controller removes it, after " + until.Format(time.RFC3339)
			}
		}
		copies.add(t.catalog.store.Location(object.Key), when)
	}
	return copies.all()
}

// oldVersions covers every key of the table: an earlier version of a segment may hold rows that the current one lacks.
func (t *storeTable) oldVersions(ctx context.Context, outcomes []table.Outcome) []table.Copy {
	named := map[string]bool{}
	for _, outcome := range outcomes {
		for _, remaining := range outcome.Remaining {
			named[remaining.Location] = true
		}
	}
	var all []table.Copy
	for _, dir := range []string{t.name, deletedFolder + "/" + t.name} {
		copies := copyList{rest: table.Copy{Kind: objectVersion, Location: t.catalog.store.Location(dir), Goes: versionGoes}}
		for object := range copies.of(t.catalog.store.OldVersions(ctx, dir)) {
			if location := t.versionCopy(object).Location; !named[location] {
				copies.add(location, versionGoes)
			}
		}
		all = append(all, copies.all()...)
	}
	return all
}

// copyList gathers copies of one kind. A place that cannot be looked at is listed too, since it may hold some.
type copyList struct {
	// rest stands for those that are not named.
	rest    table.Copy
	named   []table.Copy
	unnamed int
	err     error
}

func (l *copyList) add(location, goes string) {
	if len(l.named) == maxNamedCopies {
		l.unnamed++
		return
	}
	l.named = append(l.named, table.Copy{Kind: l.rest.Kind, Location: location, Goes: goes})
}

func (l *copyList) of(objects iter.Seq2[segstore.Object, error]) iter.Seq[segstore.Object] {
	return func(yield func(segstore.Object) bool) {
		for object, err := range objects {
			if l.err = err; err != nil || !yield(object) {
				return
			}
		}
	}
}

func (l *copyList) all() []table.Copy {
	rest := l.rest
	switch {
	case l.err != nil:
		rest.Location = fmt.Sprintf("any in %s, which could not be checked: %v", rest.Location, l.err)
	case l.unnamed > 0:
		rest.Location = fmt.Sprintf("%d more in %s", l.unnamed, rest.Location)
	default:
		return l.named
	}
	return append(l.named, rest)
}
