package delta

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// pastFile is all that the log says of one data file or change data file.
type pastFile struct {
	// partition is nil if no action gave it.
	partition partitionValues
	stats     []string
	vectors   []place
	change    bool
	// needed is when the last version that reads the file was superseded, or a change data file was committed.
	needed time.Time
	// purged says that one of our commits removed it.
	purged bool
	// described has the keys of the log files that hold its statistics or partition values.
	described []string
}

// history is what every file of the log says, whether or not a snapshot can still be built from it.
type history struct {
	store *storage
	// skip says which data files are of no interest.
	skip func(place) bool

	mu    sync.Mutex
	files map[place]*pastFile
	// sidecars has, for each, the versions of the checkpoints that use it.
	sidecars map[string][]int64
	// conditions has the predicates that other writers recorded, by the commit's key.
	conditions map[string]string
	// unreadable are the log files whose content is unknown.
	unreadable []string
}

func (s *storage) readHistory(ctx context.Context, listing *logListing, skip func(place) bool) (*history, error) {
	h := &history{store: s, skip: skip, files: map[place]*pastFile{}, sidecars: map[string][]int64{}, conditions: map[string]string{}}
	return h, lake.Scan(ctx, len(listing.files), func(ctx context.Context, i int) error {
		file := listing.files[i]
		if file.Key == lastCheckpoint || isShadow(file.Key) || file.Size == 0 {
			return nil
		}
		err := h.read(ctx, file)
		if errors.Is(err, segstore.ErrNotFound) {
			return nil
		}
		if _, refused := errors.AsType[*table.Refusal](err); refused && file.kind != commitFile {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.unreadable = append(h.unreadable, file.Key)
			return nil
		}
		return err
	})
}

func isShadow(key string) bool {
	return strings.HasPrefix(path.Base(key), ".") && strings.HasSuffix(key, ".crc")
}

func (h *history) read(ctx context.Context, file logFile) error {
	if file.kind == checksumFile {
		return h.readChecksum(ctx, file)
	}
	ours := false
	return h.store.readActions(ctx, place(file.Key), func(a *action) error {
		h.mu.Lock()
		defer h.mu.Unlock()
		switch {
		case a.CommitInfo != nil:
			// Our commits open with this action.
			ours = gjson.GetBytes(*a.CommitInfo, "engineInfo").Str == engineName
			if parameters := gjson.GetBytes(*a.CommitInfo, "operationParameters"); parameters.Get("predicate").Exists() {
				h.conditions[file.Key] = parameters.Raw
			}
		case a.Sidecar != nil:
			p, err := h.store.sidecarPlace(a.Sidecar.Path)
			h.sidecars[string(p)] = append(h.sidecars[string(p)], file.version)
			return err
		}
		return h.record(file, a, ours)
	})
}

// readChecksum reads a version's checksum file, which may repeat every live file's action.
func (h *history) readChecksum(ctx context.Context, file logFile) error {
	body, _, err := h.store.Get(ctx, file.Key)
	if err != nil {
		return err
	}
	defer body.Close()
	return eachLine(body, func(line []byte) error {
		var checksum struct {
			AllFiles []*addFile `json:"allFiles"`
		}
		if json.Unmarshal(line, &checksum) != nil {
			return damaged("%s is not valid", file.Key)
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, add := range checksum.AllFiles {
			if err := h.record(file, &action{Add: add}, false); err != nil {
				return err
			}
		}
		return nil
	})
}

func (h *history) record(in logFile, a *action, ours bool) error {
	var named addFile
	switch {
	case a.Add != nil:
		named = *a.Add
	case a.Remove != nil:
		named = addFile{Path: a.Remove.Path, Partition: a.Remove.Partition, Stats: a.Remove.Stats, Vector: a.Remove.Vector}
	case a.CDC != nil:
		named = addFile{Path: a.CDC.Path, Partition: a.CDC.Partition}
	default:
		return nil
	}
	p, err := h.store.resolve(named.Path)
	if err != nil || h.skip(p) {
		return err
	}
	file := h.files[p]
	if file == nil {
		file = new(pastFile)
		h.files[p] = file
	}
	if a.Remove != nil {
		file.needed, file.purged = later(file.needed, time.UnixMilli(a.Remove.DeletionTimestamp)), file.purged || ours
	}
	// A writer stamps a removal when it starts, and the file is read until it commits.
	if in.kind == commitFile {
		file.needed, file.change = later(file.needed, in.Modified), file.change || a.CDC != nil
	}
	vector, err := h.store.vectorPlace(named.Vector)
	file.learn(&named, vector, in.Key)
	return err
}

func (f *pastFile) learn(named *addFile, vector place, logKey string) {
	if len(named.Partition) > 0 {
		f.partition = named.Partition
	}
	if named.Stats != "" && !slices.Contains(f.stats, named.Stats) {
		f.stats = append(f.stats, named.Stats)
	}
	if vector != "" && !slices.Contains(f.vectors, vector) {
		f.vectors = append(f.vectors, vector)
	}
	if len(named.Partition) > 0 || strings.Contains(named.Path, "=") ||
		strings.Contains(named.Stats, minValues) || strings.Contains(named.Stats, maxValues) {
		f.described = append(f.described, logKey)
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
