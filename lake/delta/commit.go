package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

const (
	engineName        = "segpurge"
	rowTrackingDomain = "delta.rowTracking"
)

// errVersionTaken means that a commit surely did not land, as another writer has its version.
var errVersionTaken = errors.New("another writer took the version")

// draft is a commit to follow a snapshot.
type draft struct {
	// id is how the commit is recognised later.
	id        string
	operation string
	metrics   map[string]string
	actions   []action
}

// commit creates the version after a snapshot. It returns errVersionTaken, or ErrCommitUnknown if the store failed and
// that version is still absent: the write may yet arrive.
func (t *Table) commit(ctx context.Context, snap *snapshot, d draft) error {
	info, err := t.newCommitInfo(ctx, snap, d)
	if err != nil {
		return err
	}
	body, err := encodeActions(append([]action{{CommitInfo: &info}}, d.actions...))
	if err != nil {
		return err
	}
	version := snap.version + 1
	_, writeErr := t.store.Create(ctx, commitKey(version), bytes.NewReader(body))
	if writeErr == nil {
		return nil
	}
	if errors.Is(writeErr, segstore.ErrUnsupported) {
		return table.Refuse(ruleUnsafeStore, "version %d cannot be created only if absent: %w", version, writeErr)
	}
	// Even a refused write may be our own, which a retry inside the client then met.
	switch winner, err := t.commitInfoOf(ctx, version); {
	case err == nil && gjson.Get(winner, "txnId").Str == d.id:
		return nil
	case err == nil, errors.Is(writeErr, segstore.ErrPrecondition):
		return errVersionTaken
	}
	return fmt.Errorf("%w: version %d: %w", table.ErrCommitUnknown, version, writeErr)
}

// newCommitInfo never holds the predicate.
func (t *Table) newCommitInfo(ctx context.Context, snap *snapshot, d draft) (commitInfo, error) {
	now := time.Now().UnixMilli()
	info := map[string]any{
		"timestamp": now, "operation": d.operation, "operationParameters": map[string]string{}, "readVersion": snap.version,
		"isolationLevel": "WriteSerializable", "isBlindAppend": false, "engineInfo": engineName, "txnId": d.id,
	}
	if d.metrics != nil {
		info["operationMetrics"] = d.metrics
	}
	if snap.keepsRowIDs() {
		info["tags"] = map[string]string{"delta.rowTracking.preserved": "true"}
	}
	if snap.supports(featureTimestamps) && snap.enabled("enableInCommitTimestamps") {
		previous, err := t.commitInfoOf(ctx, snap.version)
		if err != nil {
			return nil, err
		}
		info["inCommitTimestamp"] = max(now, gjson.Get(previous, "inCommitTimestamp").Int()+1)
	}
	return json.Marshal(info)
}

// commitInfoOf is empty if the commit has none.
func (t *Table) commitInfoOf(ctx context.Context, version int64) (info string, err error) {
	found := errors.New("found")
	err = t.store.readActions(ctx, place(commitKey(version)), func(a *action) error {
		if a.CommitInfo == nil {
			return nil
		}
		info = string(*a.CommitInfo)
		return found
	})
	if errors.Is(err, found) {
		return info, nil
	}
	return "", err
}

// draftOf turns changes that still apply to a snapshot into a commit.
func draftOf(id string, snap *snapshot, changes []*change) (draft, error) {
	d := draft{id: id, operation: "OPTIMIZE"}
	counts := map[string]int64{}
	rowIDs := newRowIDs(snap)
	for _, c := range changes {
		old := snap.files[fileID{c.Place, c.Vector}]
		// The old statistics are left out: they may be the very values that are being removed.
		d.actions = append(d.actions, action{Remove: &removeFile{
			Path: old.Path, DeletionTimestamp: time.Now().UnixMilli(), DataChange: c.Deleted > 0, Extended: true,
			Partition: old.Partition, Size: old.Size, Vector: old.Vector, BaseRowID: old.BaseRowID, RowCommitVersion: old.RowCommitVersion,
		}})
		if c.Add != nil {
			d.actions = append(d.actions, action{Add: rowIDs.assign(*c.Add, c.Rows)})
		}
		if c.CDC != nil {
			d.actions = append(d.actions, action{CDC: c.CDC})
		}
		if c.Deleted > 0 {
			d.operation = "DELETE"
		}
		c.tally(counts)
	}
	d.metrics = map[string]string{}
	for name, count := range counts {
		d.metrics[name] = strconv.FormatInt(count, 10)
	}
	domain, err := rowIDs.domain()
	if domain != nil {
		d.actions = append(d.actions, action{Domain: domain})
	}
	return d, err
}

func (c *change) marks() bool { return c.Add != nil && c.Add.Vector != nil }

func (c *change) tally(counts map[string]int64) {
	counts["numDeletedRows"] += c.Deleted
	if c.marks() {
		counts["numDeletionVectorsAdded"]++
		return
	}
	counts["numRemovedFiles"]++
	if c.Add != nil {
		counts["numAddedFiles"]++
		counts["numCopiedRows"] += c.Rows
	}
}

// rowIDs hands out fresh row ids to the files of one commit.
type rowIDs struct {
	snap *snapshot
	// before and highest are the high-water marks.
	before, highest int64
	damaged         bool
}

func newRowIDs(snap *snapshot) *rowIDs {
	r := &rowIDs{snap: snap, before: -1}
	if domain := snap.domains[rowTrackingDomain]; domain != nil {
		mark := gjson.Get(domain.Configuration, "rowIdHighWaterMark")
		r.before, r.damaged = mark.Int(), mark.Type != gjson.Number
	}
	r.highest = r.before
	return r
}

// assign leaves a file that is added again with the ids that it had.
func (r *rowIDs) assign(add addFile, rows int64) *addFile {
	if !r.snap.assignsRowIDs() {
		return &add
	}
	if add.BaseRowID == nil {
		add.BaseRowID = new(r.highest + 1)
		r.highest += rows
	}
	if add.RowCommitVersion == nil {
		add.RowCommitVersion = new(r.snap.version + 1)
	}
	return &add
}

func (r *rowIDs) domain() (*domainMetadata, error) {
	switch {
	case r.highest == r.before:
		return nil, nil
	case r.damaged:
		return nil, damaged("domain %s has no rowIdHighWaterMark", rowTrackingDomain)
	}
	return &domainMetadata{Domain: rowTrackingDomain, Configuration: fmt.Sprintf(`{"rowIdHighWaterMark":%d}`, r.highest)}, nil
}
