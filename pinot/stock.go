package pinot

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// stock is how the files of a table relate to each other.
type stock struct {
	scope
	files []*file
	// served maps a second file of a segment to the one that Pinot would serve. Both are purged, and the rows counted once.
	served map[*file]*file
	// second has every file of a segment but the first, also those that are not named after it and so count for themselves.
	second map[*file]bool
	// lastSequence is the highest of each stream partition.
	lastSequence map[string]int
	warnings     []table.Warning
}

func takeStock(s scope, files []*file) *stock {
	files = slices.DeleteFunc(files, func(f *file) bool { return !s.covers(f.segmentName()) })
	k := &stock{scope: s, files: files, served: map[*file]*file{}, second: map[*file]bool{}, lastSequence: map[string]int{}}
	bySegment := make(map[string][]*file, len(files))
	var strays, repeated, pushed []string
	for _, f := range files {
		if f.fault != nil {
			if !f.isUnreadableSegment() {
				strays = append(strays, f.name)
			}
			continue
		}
		name := f.segmentName()
		if bySegment[name] = append(bySegment[name], f); len(bySegment[name]) == 2 {
			repeated = append(repeated, name)
		}
		if s.Type == Realtime && typeOfSegment(name) == Offline {
			pushed = append(pushed, f.name)
		}
		if stream, ok := ParseStreamName(name); ok && !isStray(f.name) {
			k.lastSequence[stream.Partition] = max(k.lastSequence[stream.Partition], stream.Sequence)
		}
	}
	for _, name := range repeated {
		first := slices.MinFunc(bySegment[name], func(a, b *file) int { return precedence(a.name, name) - precedence(b.name, name) })
		for _, f := range bySegment[name] {
			if k.second[f] = f != first; f != first && precedence(f.name, name) != notNamedAfter {
				k.served[f] = first
			}
		}
	}
	if len(strays) > 0 {
		k.warn("STRAY_FILES", "These files are not readable segments, so any rows in them will remain: %s.", table.Abridge(strays, ", "))
	}
	if len(repeated) > 0 {
		k.warn("DUPLICATE_SEGMENTS", "These segments are in more than one file, and each file will be purged: %s.", table.Abridge(repeated, ", "))
	}
	if len(pushed) > 0 {
		k.warn("PUSHED_SEGMENTS", "These segments did not come from the stream, and are purged as part of %s because table.json has no OFFLINE half: %s.",
			s.Name, table.Abridge(pushed, ", "))
	}
	return k
}

// label is the segment's name, unless that would not say which file is meant.
func (k *stock) label(f *file) string {
	if k.second[f] {
		return ""
	}
	return f.segmentName()
}

func (k *stock) warn(code, format string, args ...any) {
	k.warnings = append(k.warnings, table.Warning{Code: code, Text: fmt.Sprintf(format, args...)})
}

// listing gathers the i-th result of every file.
func (k *stock) listing(request table.Request, i int) (table.Listing, error) {
	listing := table.Listing{Warnings: slices.Clone(k.warnings)}
	var refusals []fileError
	copied := map[string]bool{}
	for _, f := range k.files {
		if f.fault != nil {
			if f.isUnreadableSegment() && mayBeNamed(request.Predicate, f.name) {
				refusals = append(refusals, fileError{f.name, f.fault})
			}
			continue
		}
		k.size(&listing, f, request.Timeline)
		found := f.results[i].found
		if found == nil {
			continue
		}
		unit, err := k.unit(f, found, request)
		if err != nil && !request.CountOnly {
			refusals = append(refusals, fileError{f.name, err})
		}
		listing.Units = append(listing.Units, unit)
		if served := k.served[f]; served != nil {
			copied[served.name] = true
		}
		if unit.Action == table.Rewrite && !request.CountOnly {
			listing.Notes = append(listing.Notes, found.notes...)
		}
	}
	if len(refusals) > 0 {
		return table.Listing{}, refuseAll(refusals)
	}
	listing.Notes = slices.Compact(slices.Sorted(slices.Values(listing.Notes)))
	// If the served file were deleted first, its copy would take its place and be counted again.
	for u := range listing.Units {
		listing.Units[u].Deferred = copied[listing.Units[u].Name]
	}
	listing.KeepFirst(request.Limit)
	return listing, nil
}

func (k *stock) size(listing *table.Listing, f *file, timeline bool) {
	listing.TotalUnits++
	if f.facts == nil || k.served[f] != nil {
		return
	}
	listing.TotalRows += int64(f.facts.Docs)
	if f.facts.Docs == 0 {
		listing.Skipped = append(listing.Skipped, table.Skip{Name: cmp.Or(k.label(f), f.name), Reason: table.NoRecords})
	} else if span := f.facts.span(); timeline && !span.End.IsZero() {
		listing.Timeline = append(listing.Timeline, table.Extent{Name: cmp.Or(k.label(f), f.name), Span: span})
	}
}

// unit also returns the reason, if there is one, why the unit could not be purged.
func (k *stock) unit(f *file, found *found, request table.Request) (table.Unit, error) {
	stream, consumed := ParseStreamName(f.facts.Name)
	detail := unitDetail{Copy: k.served[f] != nil, Superseded: consumed && stream.Sequence < k.lastSequence[stream.Partition]}
	if k.inferred {
		detail.Defaults = k.defaultsFor(request.Predicate, f.facts.layout)
	}
	unit := table.Unit{
		Name: f.name, Label: k.label(f), Version: f.Version, Action: table.Rewrite, Rows: found.rows, Span: found.span,
		Bytes: f.Size, Memory: f.facts.Memory, Detail: detail.encode(),
	}
	if detail.Copy {
		unit.Rows = 0
	}
	emptied := found.rows == int64(f.facts.Docs)
	if emptied && detail.allowsDelete(f.facts.Name) {
		unit.Action = table.Delete
	}
	switch {
	case f.Link:
		return unit, table.Refuse(RuleUnsafeStore, "segment %s is a symbolic link, and replacing it would leave the rows in its target; put the file in its place", f.name)
	case k.Type == Offline && consumed:
		return unit, table.Refuse(RuleTableConfig, `segment %s came from a stream, but table.json describes only %s; give both halves, as {"OFFLINE": ..., "REALTIME": ...}`, f.name, k.Name)
	case emptied:
		return unit, nil
	}
	return unit, found.refusal
}

// mayBeNamed is false if the predicate's terms on the segment's name rule out a file that cannot be read.
func mayBeNamed(p *predicate.Predicate, name string) bool {
	if dir, ok := unpackedSegment(name); ok {
		name = dir
	}
	return slices.ContainsFunc(presumedNames(name), func(presumed string) bool { return p.MayMatch((&facts{Name: presumed}).stats) })
}

type fileError struct {
	name string
	err  error
}

// refuseAll gives the first refusal in full and names the other files, so that all can be seen to at once.
func refuseAll(refusals []fileError) error {
	first, ok := errors.AsType[*table.Refusal](refusals[0].err)
	if len(refusals) == 1 || !ok {
		return refusals[0].err
	}
	others := make([]string, len(refusals)-1)
	for i, refusal := range refusals[1:] {
		others[i] = refusal.name
	}
	return table.Refuse(first.Rule, "%w; also refused: %s", first.Err, table.Abridge(others, ", "))
}
