package delta

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// finding is what reading a file for matches showed.
type finding uint8

const (
	clean finding = iota
	matched
	uncheckable
	missing
)

// vacuum deletes the files outside the newest version that hold matches, and names those that must stay. Files without
// a match are left to the table's own VACUUM, so that no more history breaks than must.
func (e *erasure) vacuum(ctx context.Context) error {
	// A path from outside the folder may lead back into it through a link or a mount.
	aliases := map[string]bool{}
	for p := range e.snap.byPlace {
		if !p.inside() {
			aliases[path.Base(string(p))] = true
		}
	}
	places := slices.Collect(maps.Keys(e.history.files))
	for p := range e.stored {
		if e.snap.byPlace[p] == nil && e.history.files[p] == nil && mayBeData(string(p)) && !aliases[path.Base(string(p))] {
			places = append(places, p)
		}
	}
	err := lake.Scan(ctx, len(places), func(ctx context.Context, i int) error {
		if past := e.history.files[places[i]]; past != nil {
			return e.vacuumRemoved(ctx, places[i], past, aliases[path.Base(string(places[i]))])
		}
		return e.vacuumOrphan(ctx, places[i])
	})
	if err == nil {
		err = e.vacuumVectors(ctx)
	}
	lake.RemoveEmptyFolders(e.store, e.deleted...)
	return err
}

// mayBeData passes over the folders that Delta hides from VACUUM.
func mayBeData(key string) bool {
	for name := range strings.SplitSeq(key, "/") {
		if (name[0] == '_' || name[0] == '.') && name != changeFolder && !strings.Contains(name, "=") {
			return false
		}
	}
	return strings.HasSuffix(key, ".parquet")
}

func (e *erasure) vacuumRemoved(ctx context.Context, p place, past *pastFile, aliased bool) error {
	found, err := e.examine(ctx, p, past.partition)
	if err != nil || found == clean || (found == missing && !e.mayReveal(past)) {
		return err
	}
	kind, gone := copyRemoved, found == missing
	if past.change {
		kind = copyChange
	}
	switch {
	case gone:
	case !p.inside() || aliased || e.stored[p].Link:
		e.hold(kind, p.name(), "with an erasure of the table that owns it: it lies outside this table's folder")
	case !e.over(past.needed, e.retention.files):
		e.hold(kind, p.name(), until(past.needed, e.retention.files))
	default:
		gone, err = true, e.deleteData(ctx, p)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.tainted[p] = gone
	return err
}

func (e *erasure) vacuumOrphan(ctx context.Context, p place) error {
	found, err := e.examine(ctx, p, nil)
	switch object, age := e.stored[p], max(e.orphanAge, e.retention.files); {
	case err != nil || found == clean || found == missing:
	case found == uncheckable || object.Link:
		e.hold(copyOrphan, p.name(), "when it is deleted by hand: it may hold the rows, and no commit names it")
	case !e.over(object.Modified, age):
		e.hold(copyOrphan, p.name(), until(object.Modified, age))
	default:
		err = e.deleteData(ctx, p)
	}
	return err
}

func (e *erasure) deleteData(ctx context.Context, p place) error {
	if e.stored[p].HardLinks > 0 {
		e.note(table.Copy{Kind: "hard link", Location: p.name(), Goes: "when the file's other names are deleted"})
	}
	return e.delete(ctx, string(p))
}

// examine reads a file for matches, whatever vectors once hid. Without partition values it takes them from the path.
func (e *erasure) examine(ctx context.Context, p place, partition partitionValues) (finding, error) {
	if partition == nil {
		partition = partitionOfPath(string(p))
	}
	unplaced := slices.ContainsFunc(e.request.Predicate.Columns(), func(named predicate.Column) bool {
		c := e.snap.byName[named.Name]
		_, known := c.partitionText(partition)
		return c.partition && !known
	})
	if !unplaced && !e.request.Predicate.MayMatch(e.snap.known(partition, "")) {
		return clean, nil
	}
	found := clean
	err := e.store.withParquet(ctx, p, func(data *parquetfile.File) error {
		fields, err := e.bindPast(data, partition)
		if err != nil {
			return err
		}
		matches, err := data.Match(ctx, fields, e.request.Predicate)
		if err == nil && !matches[0].IsEmpty() {
			found = matched
		}
		return err
	})
	if errors.Is(err, segstore.ErrNotFound) {
		return missing, nil
	}
	if _, refused := errors.AsType[*table.Refusal](err); refused {
		return uncheckable, nil
	}
	return found, err
}

// bindPast allows for a table that was partitioned by other columns when the file was written.
func (e *erasure) bindPast(data *parquetfile.File, partition partitionValues) (fields []parquetfile.Field, err error) {
	for _, named := range e.request.Predicate.Columns() {
		c := e.snap.byName[named.Name]
		field := parquetfile.Field{Column: c.Column, Ref: c.ref}
		if _, known := c.partitionText(partition); known && len(c.physical) == 1 && (c.partition || !data.Has(c.ref)) {
			field.Ref = parquetfile.Ref{}
			if field.Default, err = c.partitionValue(partition); err != nil {
				return nil, err
			}
		} else if c.partition && !data.Has(c.ref) {
			return nil, damaged("the file's value of partition column %s is unknown", c.Name)
		}
		fields = append(fields, field)
	}
	return fields, nil
}

func partitionOfPath(key string) partitionValues {
	partition := partitionValues{}
	for folder := range strings.SplitSeq(path.Dir(key), "/") {
		name, value, isPartition := strings.Cut(folder, "=")
		name, nameErr := url.PathUnescape(name)
		value, valueErr := url.PathUnescape(value)
		if value == nullPartition {
			value = ""
		}
		if isPartition && nameErr == nil && valueErr == nil {
			partition[name] = &value
		}
	}
	return partition
}

// mayReveal decides for a file that is already gone whether what the log says of it may be a purged row's. If a purge
// removed the file, a range that allows a match is enough. Otherwise only a bound or partition value that could itself
// match counts: on a busy table, the range of some vacuumed file always covers any value.
func (e *erasure) mayReveal(past *pastFile) bool {
	p := e.request.Predicate
	all := past.stats
	if len(all) == 0 {
		all = []string{""}
	}
	for _, stats := range all {
		known := e.snap.known(past.partition, stats)
		if past.purged && p.MayMatch(known) {
			return true
		}
		for _, named := range p.Columns() {
			for _, pinned := range e.snap.byName[named.Name].revealed(known(named), stats) {
				if p.MayMatch(func(c predicate.Column) predicate.Stats {
					if c.Name == named.Name {
						return pinned
					}
					return known(c)
				}) {
					return true
				}
			}
		}
	}
	return false
}

// revealed gives, for each of the column's values that the log spells out, the narrowest statistics of that value.
func (c *column) revealed(known predicate.Stats, stats string) []predicate.Stats {
	if c.partition {
		return []predicate.Stats{known}
	}
	var values []predicate.Stats
	for _, part := range []string{minValues, maxValues} {
		switch value := c.bound(stats, part); {
		case value == nil && c.lookUp(stats, part).Exists():
			values = append(values, predicate.Stats{})
		case value == nil:
		case c.Type == predicate.Timestamp:
			low, high := predicate.Value{Int: value.Int - microsPerMilli}, predicate.Value{Int: value.Int + microsPerMilli}
			values = append(values, predicate.Stats{Min: &low, Max: &high, NoNulls: true})
		case c.Type == predicate.String && len(value.Bytes) >= boundRunes:
			value.Bytes = []byte(strings.TrimRight(string(value.Bytes), tieBreakers))
			values = append(values, predicate.Stats{Min: value, Max: value, MaxIsPrefix: true, NoNulls: true})
		default:
			values = append(values, predicate.ConstantColumn(value).Stats)
		}
	}
	return values
}

// vacuumVectors deletes the vector files that serve only data files that are now gone.
func (e *erasure) vacuumVectors(ctx context.Context) error {
	unused := map[place]bool{}
	for p, gone := range e.tainted {
		for _, vector := range e.history.files[p].vectors {
			if _, stored := e.stored[vector]; gone && stored {
				unused[vector] = true
			}
		}
	}
	if len(unused) == 0 {
		return nil
	}
	// The history at hand leaves out the live files, whose older vectors may share a file with these.
	all, err := e.store.readHistory(ctx, e.listing, func(p place) bool { return e.tainted[p] })
	if err != nil {
		return err
	}
	inUse := map[string]bool{}
	for _, file := range all.files {
		for _, vector := range file.vectors {
			inUse[path.Base(string(vector))] = true
		}
	}
	for vector := range unused {
		if len(all.unreadable) > 0 || inUse[path.Base(string(vector))] {
			continue
		}
		if err := e.delete(ctx, string(vector)); err != nil {
			return err
		}
	}
	return nil
}
