package pinot

import (
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/rewrite"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/table"
)

// Purged is a segment's replacement, which has not been stored yet. The caller closes it.
type Purged struct {
	// Outcome's Action is empty if no row matched, and Delete if no row is left.
	Outcome table.Outcome
	// Result is the new segment. It is nil if there is none to store.
	Result *rewrite.Result
}

// WriteArchive writes the new segment as a tar.gz.
func (p *Purged) WriteArchive(w io.Writer) error {
	if p.Result == nil {
		return errors.New("the purge made no new segment")
	}
	_, err := p.Result.WriteTo(w)
	return err
}

// Close frees the new segment.
func (p *Purged) Close() error {
	if p.Result == nil {
		return nil
	}
	return p.Result.Close()
}

func (c *Config) servers() rewrite.Servers {
	return rewrite.Servers{BuildStarTrees: c.DynamicStarTrees, SkipPreprocess: c.SkipsPreprocessing}
}

// CanRewrite refuses a segment from which rows cannot be dropped, and otherwise says which indexes servers will rebuild.
func (c *Config) CanRewrite(s *segment.Segment) (notes []string, err error) {
	if _, err := s.OpenColumns(); err != nil {
		return nil, classify(err)
	}
	leftOut, err := rewrite.Plan(s.Metadata, c.servers())
	for _, index := range leftOut {
		notes = append(notes, "The "+index.String()+" is left out of rewritten segments; servers rebuild it when they load them.")
	}
	return notes, classify(err)
}

// Purge drops from a segment the rows that the job's requests match, or on an upsert table marks them. A row counts for
// the first request that matches it. With keepEmpty, a segment that loses every row gets a replacement of zero rows.
//
// It frees the segment's columns as it goes, so afterwards only its metadata may be read. The caller still closes it.
func (c *Config) Purge(ctx context.Context, s *segment.Segment, job table.Job, keepEmpty bool) (*Purged, error) {
	return c.purge(ctx, newUnpacked(s), job, keepEmpty)
}

func (c *Config) purge(ctx context.Context, old *unpacked, job table.Job, keepEmpty bool) (*Purged, error) {
	s := old.Segment
	if c.Upsert != nil {
		return c.Mark(ctx, s, job)
	}
	began := time.Now()
	purged := &Purged{Outcome: table.Outcome{Unit: job.Unit, OldVersion: job.Version, OldCRC: crcOf(s), Rows: make([]int64, len(job.Work))}}
	outcome, dropped := &purged.Outcome, roaring.New()
	options := rewrite.Options{Servers: c.servers(), Consume: true}
	for i, work := range job.Work {
		docs, err := old.match(ctx, c, work.Request.Predicate, c.question([]byte(work.Request.Digest)))
		if err != nil {
			return nil, err
		}
		before := dropped.GetCardinality()
		dropped.Or(docs)
		outcome.Rows[i] = int64(dropped.GetCardinality() - before)
		for _, column := range work.Request.Predicate.Columns() {
			options.Retain = append(options.Retain, column.Name)
		}
	}
	outcome.Timings = map[string]time.Duration{"filter": time.Since(began)}
	left := s.Docs - int(dropped.GetCardinality())
	switch {
	case dropped.IsEmpty():
		return purged, nil
	case left > 0:
		outcome.Action = table.Rewrite
	default:
		if outcome.Action = table.Delete; !keepEmpty {
			return purged, nil
		}
	}

	began = time.Now()
	var err error
	if purged.Result, err = rewrite.Drop(ctx, s, dropped, options); err != nil {
		return nil, classify(err)
	}
	if err := c.checkPurged(ctx, purged.Result.Segment, job, left); err != nil {
		purged.Close()
		return nil, err
	}
	outcome.NewCRC, outcome.BytesWritten = crcOf(purged.Result.Segment), purged.Result.Size()
	outcome.Timings["rewrite"] = time.Since(began)
	return purged, nil
}

// checkPurged is what lets a later listing trust the new segment without reading it.
func (c *Config) checkPurged(ctx context.Context, s *segment.Segment, job table.Job, wantDocs int) error {
	if s.Docs != wantDocs {
		return table.Refuse(RuleNotPurged, "segment %s: its replacement has %d rows instead of %d, and was not stored", s.Name, s.Docs, wantDocs)
	}
	for _, work := range job.Work {
		docs, err := c.Match(ctx, s, work.Request.Predicate)
		if err != nil {
			return err
		}
		if !docs.IsEmpty() {
			return table.Refuse(RuleNotPurged, "segment %s: its replacement still has %d matching rows, and was not stored", s.Name, docs.GetCardinality())
		}
	}
	return nil
}

func crcOf(s *segment.Segment) string { return strconv.FormatInt(s.CRC, 10) }
