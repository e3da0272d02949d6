package pinot

import (
	"context"
	"errors"
	"io"
	"math"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/stored"
	"github.com/segpurge/segpurge/table"
)

// maxGuessedColumns bounds the absent columns for which every choice of null or default is tried.
const maxGuessedColumns = 8

// Unpack reads a segment into memory. The caller closes it. A damaged or unsupported one is a *table.Refusal.
func Unpack(r io.Reader, name string) (*segment.Segment, error) {
	s, err := segment.Open(r, name)
	return s, classify(err)
}

// classify makes a refusal of each error that trying again cannot cure.
func classify(err error) error {
	if _, refused := errors.AsType[*table.Refusal](err); refused {
		return err
	}
	if refusal, ok := errors.AsType[*predicate.Error](err); ok {
		return table.Refuse(refusal.Rule, "%s", refusal.Message)
	}
	switch {
	case errors.Is(err, segment.ErrFailedCheck):
		return &table.Refusal{Rule: RuleNotPurged, Err: err}
	case errors.Is(err, segment.ErrCorrupt):
		return &table.Refusal{Rule: RuleDamagedSegment, Err: err}
	case errors.Is(err, segment.ErrUnsupported):
		return &table.Refusal{Rule: RuleUnsupportedSegment, Err: err}
	}
	return err
}

// cancellable stops a long read of a local file, which does not watch a context itself.
type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}

// Match gives the docs for which the predicate is true.
func (c *Config) Match(ctx context.Context, s *segment.Segment, p *predicate.Predicate) (*roaring.Bitmap, error) {
	if s.Docs == 0 {
		return roaring.New(), nil
	}
	docs, err := p.Eval(ctx, c.Source(s))
	if err == nil && c.inferred {
		err = c.checkGuesses(ctx, s, p, docs)
	}
	if _, ok := errors.AsType[*predicate.Error](err); ok {
		return nil, about("segment "+s.Name, classify(err))
	}
	return docs, classify(err)
}

// checkGuesses refuses a match that depends on whether servers see an absent column as null or as its default value,
// which only the table's config can say.
func (c *Config) checkGuesses(ctx context.Context, s *segment.Segment, p *predicate.Predicate, docs *roaring.Bitmap) error {
	var absent []string
	for _, column := range p.Columns() {
		if _, listed := s.Info(column.Name); !listed && column.Name != predicate.SegmentName {
			absent = append(absent, column.Name)
		}
	}
	agree := len(absent) <= maxGuessedColumns
	for choice := 1; agree && choice < 1<<len(absent); choice++ {
		guess := source{config: c, segment: s, notNull: map[string]bool{}}
		for i, name := range absent {
			guess.notNull[name] = choice>>i&1 == 1
		}
		others, err := p.Eval(ctx, guess)
		if err != nil {
			return err
		}
		agree = others.Equals(docs)
	}
	if agree {
		return nil
	}
	return table.Refuse(RuleAbsentColumn, "segment %s lacks %s, and which rows match depends on whether servers take that as null "+
		"or as a default value; give the table's config with --tables", s.Name, strings.Join(absent, " and "))
}

// Span gives the times of some docs: exactly if the time column holds numbers, and otherwise as the segment's range.
func (c *Config) Span(s *segment.Segment, docs *roaring.Bitmap) (table.Span, error) {
	whole := table.Span{Start: s.Start, End: s.End}
	field, _ := c.Field(c.TimeColumn)
	info, held := s.Info(c.TimeColumn)
	if !held || info.MultiValue || !info.Readable() || info.Type.Width() == 0 || isFloat(info.Type) {
		return whole, nil
	}
	column, err := s.Column(c.TimeColumn)
	if err != nil {
		return whole, classify(err)
	}
	least, greatest := int64(math.MaxInt64), int64(math.MinInt64)
	timed := roaring.AndNot(docs, column.Nulls())
	wanted := timed.Iterator()
	err = column.Scan(timed, func(block *segment.Block) error {
		for wanted.HasNext() && int(wanted.PeekNext()) < block.End {
			at := int(wanted.Next()) - block.First
			if block.IDs != nil {
				at = int(block.IDs[at])
			}
			value := stored.Int64(block.Values.At(at))
			least, greatest = min(least, value), max(greatest, value)
		}
		return nil
	})
	start, hasStart := field.Instant(predicate.Value{Int: least})
	end, hasEnd := field.Instant(predicate.Value{Int: greatest})
	// A format such as ddMMyyyy does not rise with time.
	rises := field.Time.Pattern == "" || strings.HasPrefix("yyyyMMddHHmmssSSS", field.Time.Pattern)
	if err != nil || least > greatest || !hasStart || !hasEnd || !rises {
		return whole, classify(err)
	}
	return table.Span{Start: start, End: end}, nil
}
