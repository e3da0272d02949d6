package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/table"
)

// snapshot is the controller's view of a table.
type snapshot struct {
	lineage         pinotapi.Lineage
	hidden          map[string]bool
	ideal, external pinotapi.Assignment
	segments        map[string]pinotapi.Segment
	// heads is by partition. Only a snapshot of the whole table has it.
	heads map[string]head
}

// snapshot reads in the reverse of the order in which Pinot writes, so that a change in between can only make a segment
// look unavailable, and never make it vanish.
func (t *Table) snapshot(ctx context.Context) (*snapshot, error) {
	s, err := t.placement(ctx)
	if err != nil {
		return nil, err
	}
	if s.segments, err = t.client.Segments(ctx, t.name); err != nil {
		return nil, fmt.Errorf("read the segments' metadata: %w", err)
	}
	s.findHeads()
	return s, nil
}

// placement is a snapshot without the segments' metadata, which is the bulk of one.
func (t *Table) placement(ctx context.Context, only ...string) (*snapshot, error) {
	s := &snapshot{segments: map[string]pinotapi.Segment{}}
	var err error
	if s.lineage, err = t.client.Lineage(ctx, t.name); err != nil {
		return nil, fmt.Errorf("read the lineage: %w", err)
	}
	s.hidden = s.lineage.Hidden()
	if s.external, err = t.client.ExternalView(ctx, t.name, only...); err != nil {
		return nil, fmt.Errorf("read the external view: %w", err)
	}
	if s.ideal, err = t.client.IdealState(ctx, t.name, only...); err != nil {
		return nil, fmt.Errorf("read the ideal state: %w", err)
	}
	return s, nil
}

// snapshotOf is sure to know of one segment only.
func (t *Table) snapshotOf(ctx context.Context, name string) (*snapshot, error) {
	s, err := t.placement(ctx, name)
	if err != nil {
		return nil, err
	}
	segment, found, err := t.client.Segment(ctx, t.name, name)
	if found {
		s.segments[name] = segment
	}
	return s, err
}

// live reports whether queries should read the segment.
func (s *snapshot) live(name string) bool { return s.ideal[name] != nil && !s.hidden[name] }

func (s *snapshot) liveSegments() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.ideal)), func(name string) bool { return s.hidden[name] })
}

// consuming reports whether the segment has no final file yet, or a replica that still builds its own.
func (s *snapshot) consuming(name string) bool {
	segment, known := s.segments[name]
	return s.ideal.Has(name, pinotapi.Consuming) || s.external.Has(name, pinotapi.Consuming) || (known && !segment.Committed())
}

func (s *snapshot) served(name string) bool {
	return s.external.Has(name, pinotapi.Online) || s.external.Has(name, pinotapi.Consuming)
}

func (s *snapshot) servers(name string) []string { return slices.Sorted(maps.Keys(s.ideal[name])) }

// keepReason says why an emptied segment must stay in place, or is empty if it may be deleted.
func (s *snapshot) keepReason(name string) string {
	if s.lineage.Names(name) {
		return "a lineage entry names it"
	}
	if position, streamed := pinot.ParseStreamName(name); streamed && position.Sequence >= s.heads[position.Partition].completed {
		return "it is the last completed segment of its partition, without which the stream could be read again"
	}
	return ""
}

// head is the greatest sequence numbers in one partition of a stream.
type head struct{ completed, any int }

func (s *snapshot) findHeads() {
	s.heads = map[string]head{}
	for name := range s.ideal {
		if position, streamed := pinot.ParseStreamName(name); streamed {
			h := s.heads[position.Partition]
			if h.any = max(h.any, position.Sequence); s.segments[name].Committed() {
				h.completed = max(h.completed, position.Sequence)
			}
			s.heads[position.Partition] = h
		}
	}
}

// endsPartition reports whether no segment, not even a consuming one, follows this one in its stream.
func (s *snapshot) endsPartition(name string) bool {
	position, streamed := pinot.ParseStreamName(name)
	return streamed && position.Sequence >= s.heads[position.Partition].any
}

func (s *snapshot) actionOnEmptied(name string) table.Action {
	if s.keepReason(name) != "" {
		return table.Rewrite
	}
	return table.Delete
}
