package iceberg

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/segpurge/segpurge/lake/iceberg/internal/metadata"
)

// Iceberg's settings for history, and its defaults for them.
const (
	maxAgeProperty  = "history.expire.max-snapshot-age-ms"
	minKeptProperty = "history.expire.min-snapshots-to-keep"
	defaultMaxAge   = 5 * day
)

// keeper is a reason why a snapshot may not expire.
type keeper struct {
	kind, name string
	// until is when the reason ends by itself, if it does. Otherwise remedy says how to end it.
	until  time.Time
	remedy string
}

// maxAge is how far back a branch must stay readable. A request overrides the table and its main branch.
func (v *version) maxAge(branch metadata.SnapshotRef, requested *time.Duration) time.Duration {
	if requested != nil {
		return *requested
	}
	millis := valueOr(branch.MaxSnapshotAgeMs, v.properties.GetInt64(maxAgeProperty, defaultMaxAge.Milliseconds()))
	return time.Duration(min(millis, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// keepers gives the reasons that keep each snapshot. One that has none may expire.
func (v *version) keepers(requested *time.Duration, now time.Time) map[int64][]keeper {
	snapshots := map[int64]metadata.Snapshot{}
	for _, s := range v.Snapshots() {
		snapshots[s.SnapshotID] = s
	}
	kept := map[int64][]keeper{}
	superseded := v.supersededAt()
	retain := func(id int64, name string, age time.Duration) {
		if until := time.UnixMilli(superseded[id]).Add(age); age > 0 && until.After(now) {
			kept[id] = append(kept[id], keeper{kind: "history retention", name: name, until: until})
		}
	}
	refs := maps.Collect(v.Refs())
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		ref := refs[name]
		kept[ref.SnapshotID] = append(kept[ref.SnapshotID], refKeeper(name, ref))
		if ref.SnapshotRefType != metadata.BranchRef {
			continue
		}
		least := valueOr(ref.MinSnapshotsToKeep, v.properties.GetInt(minKeptProperty, 1))
		for depth, id := range ancestors(snapshots, ref.SnapshotID) {
			if depth+1 < least {
				kept[id] = append(kept[id], keeper{
					kind: "history retention", name: fmt.Sprintf("the last %d snapshots of branch %s", least, name),
					remedy: "lower " + minKeptProperty + " of the table or the branch, and run the request again",
				})
			}
			if name != metadata.MainBranch && ref.MaxSnapshotAgeMs != nil {
				retain(id, "the history of branch "+name, v.maxAge(ref, nil))
			}
		}
	}
	age := v.maxAge(v.Ref(), requested)
	for id := range snapshots {
		if !v.collectsGarbage() {
			kept[id] = append(kept[id], keeper{kind: "table property", name: "gc.enabled=false", remedy: "set gc.enabled=true if no other table shares the files, and run the request again"})
		}
		retain(id, "the last "+age.String()+" of snapshots", age)
	}
	return kept
}

func refKeeper(name string, ref metadata.SnapshotRef) keeper {
	k := keeper{kind: ref.SnapshotRefType, name: name}
	k.remedy = "drop or move the " + k.kind + ", and run the request again"
	if name == metadata.MainBranch {
		k.remedy = "run the request again"
	}
	return k
}

// ancestors lists a snapshot's parent, that one's parent and so on, as far as they have not expired.
func ancestors(snapshots map[int64]metadata.Snapshot, id int64) []int64 {
	var line []int64
	// The bound ends a cycle.
	for parent := snapshots[id].ParentSnapshotID; parent != nil && len(line) < len(snapshots); parent = snapshots[*parent].ParentSnapshotID {
		if _, exists := snapshots[*parent]; !exists {
			break
		}
		line = append(line, *parent)
	}
	return line
}

// supersededAt gives the last moment at which each snapshot was what readers saw. Its age counts from then, and not
// from when it was made: however old it is, a query that began a second before the purge is reading it.
func (v *version) supersededAt() map[int64]int64 {
	at := map[int64]int64{}
	for _, s := range v.Snapshots() {
		if at[s.SnapshotID] = max(at[s.SnapshotID], s.TimestampMs); s.ParentSnapshotID != nil {
			at[*s.ParentSnapshotID] = max(at[*s.ParentSnapshotID], s.TimestampMs)
		}
	}
	log := v.SnapshotLog()
	for i := 1; i < len(log); i++ {
		id := valueOr(log[i-1].SnapshotID, 0)
		at[id] = max(at[id], log[i].TimestampMs)
	}
	return at
}

// expirable returns the snapshots that nothing keeps, up to the newest of them that holds a copy. Later history is
// left alone, and so is all of it if no copy would go.
func (s *survey) expirable(kept map[int64][]keeper) []metadata.Snapshot {
	free := s.snapshotsWhere(func(id int64) bool { return len(kept[id]) == 0 })
	slices.SortStableFunc(free, func(a, b metadata.Snapshot) int {
		return cmp.Or(cmp.Compare(a.SequenceNumber, b.SequenceNumber), cmp.Compare(a.TimestampMs, b.TimestampMs))
	})
	for len(free) > 0 && len(s.copiesIn(free[len(free)-1].SnapshotID)) == 0 {
		free = free[:len(free)-1]
	}
	return free
}
