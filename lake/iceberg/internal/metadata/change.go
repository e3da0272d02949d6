package metadata

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tidwall/gjson"
)

type object = map[string]any

// Change is one commit on a Base: either a new head of the main branch, or the expiry of snapshots that no ref names.
type Change struct {
	Base   *Metadata
	Head   *Snapshot
	Expire []int64
}

// pinned are the refs that must not have moved.
func (c Change) pinned() map[string]SnapshotRef {
	if c.Head != nil {
		return map[string]SnapshotRef{MainBranch: c.Base.Ref()}
	}
	return c.Base.doc.Refs
}

func (c Change) newMain() SnapshotRef {
	main := c.Base.Ref()
	main.SnapshotID = c.Head.SnapshotID
	return main
}

// Request gives the change as a REST catalog takes it.
func (c Change) Request() (requirements, updates []any) {
	requirements = []any{object{"type": "assert-table-uuid", "uuid": c.Base.TableUUID()}}
	for name, ref := range c.pinned() {
		requirements = append(requirements, object{"type": "assert-ref-snapshot-id", "ref": name, "snapshot-id": ref.SnapshotID})
	}
	if c.Head == nil {
		return requirements, []any{object{"action": "remove-snapshots", "snapshot-ids": c.Expire}}
	}
	requirements = append(requirements, object{"type": "assert-current-schema-id", "current-schema-id": c.Base.doc.SchemaID})
	return requirements, []any{object{"action": "add-snapshot", "snapshot": c.Head}, struct {
		Action string `json:"action"`
		Name   string `json:"ref-name"`
		SnapshotRef
	}{"set-snapshot-ref", MainBranch, c.newMain()}}
}

// LandedIn reports whether a later version of the table has the change.
func (c Change) LandedIn(later *Metadata) bool {
	if c.Head != nil {
		return later.byID[c.Head.SnapshotID] != nil
	}
	return !slices.ContainsFunc(c.Expire, func(id int64) bool { return later.byID[id] != nil })
}

// SupersededIn reports that a requirement no longer holds, so that the change cannot land, however late it arrives.
func (c Change) SupersededIn(later *Metadata) bool {
	for name, ref := range c.pinned() {
		if later.doc.Refs[name].SnapshotID != ref.SnapshotID {
			return true
		}
	}
	return later.doc.UUID != c.Base.doc.UUID || (c.Head != nil && later.doc.SchemaID != c.Base.doc.SchemaID)
}

// Apply makes the next metadata file. All that the change leaves alone keeps its text, known to us or not.
func (c Change) Apply(baseFile string) (*Metadata, error) {
	base := &c.Base.doc
	next := object{}
	gjson.ParseBytes(c.Base.text).ForEach(func(key, value gjson.Result) bool {
		next[key.Str] = json.RawMessage(value.Raw)
		return true
	})
	log := append(slices.Clone(base.MetadataLog), LogEntry{TimestampMs: base.LastUpdated, MetadataFile: baseFile})
	const defaultRemembered = 100
	remembered := max(base.Properties.GetInt("write.metadata.previous-versions-max", defaultRemembered), 1)
	next["metadata-log"], next["last-updated-ms"] = log[max(len(log)-remembered, 0):], max(time.Now().UnixMilli(), base.LastUpdated)
	if c.Head != nil {
		c.addHead(next)
	} else {
		c.expire(next)
	}
	text, err := json.Marshal(next)
	if err != nil {
		return nil, err
	}
	return Parse(text)
}

func (c Change) addHead(next object) {
	base, head := &c.Base.doc, c.Head
	refs := object{}
	for name, ref := range base.Refs {
		refs[name] = ref
	}
	refs[MainBranch] = c.newMain()
	next["refs"], next["current-snapshot-id"], next["last-updated-ms"] = refs, head.SnapshotID, head.TimestampMs
	next["snapshots"] = append(c.entries("snapshots", nil), head)
	next["snapshot-log"] = append(slices.Clone(base.SnapshotLog), LogEntry{TimestampMs: head.TimestampMs, SnapshotID: &head.SnapshotID})
	if base.Format > 1 {
		next["last-sequence-number"] = head.SequenceNumber
	}
	if head.FirstRowID != nil {
		next["next-row-id"] = *head.FirstRowID + *head.AddedRows
	}
}

func (c Change) expire(next object) {
	gone := map[int64]bool{}
	for _, id := range c.Expire {
		gone[id] = true
	}
	for _, key := range []string{"snapshots", "statistics", "partition-statistics"} {
		next[key] = c.entries(key, gone)
	}
	// The log may have no gap, or time travel into it would read the wrong snapshot.
	log := []LogEntry{}
	for _, entry := range c.Base.doc.SnapshotLog {
		if log = append(log, entry); entry.SnapshotID == nil || gone[*entry.SnapshotID] {
			log = log[:0]
		}
	}
	next["snapshot-log"] = log
}

// entries gives the text of a list's objects, but for those of the snapshots that are gone.
func (c Change) entries(key string, gone map[int64]bool) []any {
	kept := []any{}
	for _, entry := range gjson.GetBytes(c.Base.text, key).Array() {
		if !gone[entry.Get("snapshot-id").Int()] {
			kept = append(kept, json.RawMessage(entry.Raw))
		}
	}
	return kept
}
