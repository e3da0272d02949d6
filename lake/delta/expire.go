package delta

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/segpurge/segpurge/table"
)

// cleanLog expires the versions that the retention allows, if any of them describes a tainted file, and names the log
// files that still do. The log can only lose a prefix, so a checkpoint is written where it will then begin.
func (e *erasure) cleanLog(ctx context.Context) error {
	suspects := e.suspects()
	first := e.firstKept()
	// Without retention the newest version can go too, once an empty commit follows it.
	if e.retention.log == 0 && e.anyBefore(first+1, suspects, func(f logFile) bool { return f.version == first || f.kind == otherFile }) {
		if err := e.appendEmptyCommit(ctx); err != nil {
			return err
		}
		suspects, first = e.suspects(), e.firstKept()
	}
	if e.protectedBefore() <= first && e.anyBefore(first, suspects, func(logFile) bool { return true }) {
		if err := e.expireBefore(ctx, first); err != nil {
			return err
		}
		suspects = e.suspects()
	}
	return e.settleSuspects(ctx, suspects)
}

// suspects has the log files that may hold a purged value. It is true for those that describe a tainted file, and
// false for those that only quote another writer's predicate on the same columns, or cannot be read.
func (e *erasure) suspects() map[string]bool {
	suspects := map[string]bool{}
	for _, key := range e.history.unreadable {
		suspects[key] = false
	}
	for key, condition := range e.history.conditions {
		for _, named := range e.request.Predicate.Columns() {
			if strings.Contains(strings.ToLower(condition), strings.ToLower(named.Name)) {
				suspects[key] = false
			}
		}
	}
	for p := range e.tainted {
		if past := e.history.files[p]; past != nil {
			for _, key := range past.described {
				suspects[key] = true
			}
		}
	}
	return suspects
}

// lastUse is the newest version that a log file serves. It is false for a file of no version, such as a temporary one.
func (e *erasure) lastUse(file logFile) (int64, bool) {
	if users := e.history.sidecars[file.Key]; len(users) > 0 {
		return slices.Max(users), true
	}
	return file.version, file.kind != otherFile
}

func (e *erasure) anyBefore(version int64, suspects map[string]bool, from func(logFile) bool) bool {
	return slices.ContainsFunc(e.listing.files, func(file logFile) bool {
		_, suspect := suspects[file.Key]
		last, versioned := e.lastUse(file)
		return suspect && versioned && last < version && from(file)
	})
}

// firstKept is the oldest version that was the newest at some time within the retention, or -1 if none can go.
func (e *erasure) firstKept() int64 {
	first := int64(-1)
	for _, file := range e.listing.files {
		if file.kind != commitFile {
			continue
		}
		if !e.over(file.Modified, e.retention.log) {
			break
		}
		first = file.version
	}
	if e.retention.log == 0 {
		return e.snap.version
	}
	return first
}

// protectedBefore is the version below which the log may only be cleaned all at once.
func (e *erasure) protectedBefore() int64 {
	version, err := strconv.ParseInt(e.snap.setting("requireCheckpointProtectionBeforeVersion"), 10, 64)
	if err != nil || !e.snap.supports(featureProtection) {
		return 0
	}
	return version
}

func (e *erasure) appendEmptyCommit(ctx context.Context) error {
	err := e.commit(ctx, e.snap, draft{id: uuid.NewString(), operation: "VACUUM END"})
	if err != nil && !errors.Is(err, errVersionTaken) {
		return err
	}
	if err := e.readLog(ctx); err != nil {
		return err
	}
	if refusal := e.snap.readOnly(); refusal != nil {
		return refusal
	}
	return nil
}

func (e *erasure) expireBefore(ctx context.Context, first int64) error {
	snap, err := e.replay(ctx, e.listing, first)
	if refusal, refused := errors.AsType[*table.Refusal](err); refused && refusal.Rule == ruleSnapshot {
		// An earlier clean-up left commits before its checkpoint. No version that can be read needs them.
		err, snap = nil, nil
	}
	if err == nil && snap != nil {
		err = e.writeCheckpoint(ctx, snap, e.listing, func(p place) bool { return e.tainted[p] })
	}
	if err != nil {
		return err
	}
	// Sidecars go first, as nothing else would name them after a crash, and then the rest from the oldest on.
	for _, sidecars := range []bool{true, false} {
		for _, file := range e.listing.files {
			last, versioned := e.lastUse(file)
			if !versioned || (file.kind == otherFile) != sidecars || (last >= first && (last > first || file.kind != compactedFile)) {
				continue
			}
			if err := e.delete(ctx, file.Key); err != nil {
				return err
			}
			if file.kind == commitFile {
				e.expired = append(e.expired, strconv.FormatInt(file.version, 10))
			}
		}
	}
	return e.readLog(ctx)
}

// settleSuspects deletes the stray log files that are old enough, and names all the others.
func (e *erasure) settleSuspects(ctx context.Context, suspects map[string]bool) error {
	for _, file := range e.listing.files {
		tainted, suspect := suspects[file.Key]
		if !suspect {
			continue
		}
		last, versioned := e.lastUse(file)
		goes := until(file.Modified, e.orphanAge)
		if versioned {
			goes = until(later(file.Modified, e.listing.commits[last+1].Modified), e.retention.log)
		}
		switch _, quotes := e.history.conditions[file.Key]; {
		case tainted && !versioned && e.over(file.Modified, e.orphanAge):
			if err := e.delete(ctx, file.Key); err != nil {
				return err
			}
		case tainted:
			e.hold(copyLog, file.Key, goes)
		case quotes:
			e.note(table.Copy{Kind: "another writer's predicate", Location: file.Key, Goes: goes})
		default:
			e.note(table.Copy{Kind: "unreadable log file", Location: file.Key, Goes: "when it is deleted by hand"})
		}
	}
	return nil
}
