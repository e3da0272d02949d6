package pinot

import (
	"context"
	"errors"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/rewrite"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/stored"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/upsert"
)

// upsertColumns needs a table with a delete column.
func (c *Config) upsertColumns(fields upsertFields) upsert.Columns {
	deleted := fields.deleted
	dataType, _ := stored.ParseType(deleted.Type.String()) // upsertFields allows only types that Pinot has.
	columns := upsert.Columns{
		Delete: deleted.Name, Kept: c.keptColumns(),
		IfAbsent: rewrite.NewColumn{Type: dataType, Default: deleted.Default, Nullable: deleted.Nullable},
	}
	for _, field := range c.Fields {
		if field.Nullable {
			columns.Nullable = append(columns.Nullable, field.Name)
		}
	}
	return columns
}

// canMark is CanRewrite for an upsert table.
func (c *Config) canMark(s *segment.Segment, fields upsertFields, erase bool) (notes []string, err error) {
	erased := roaring.New()
	if erase {
		erased.Add(0)
	}
	edits, err := c.upsertColumns(fields).Edits(s.Metadata, roaring.BitmapOf(0), erased)
	if err != nil {
		return nil, classify(err)
	}
	leftOut, err := rewrite.PlanEdits(s.Metadata, edits, c.servers())
	for _, index := range leftOut {
		notes = append(notes, "The "+index.String()+" is left out of marked segments; servers rebuild it when they load them.")
	}
	return notes, classify(err)
}

// Mark is Purge for an upsert table. It sets the delete column of the docs that each request's listing planned, and
// blanks their other values if the request erases. The segment must be at the planned version.
func (c *Config) Mark(ctx context.Context, s *segment.Segment, job table.Job) (*Purged, error) {
	began := time.Now()
	purged := &Purged{Outcome: table.Outcome{
		Unit: job.Unit, OldVersion: job.Version, OldCRC: crcOf(s), Rows: make([]int64, len(job.Work)), Timings: map[string]time.Duration{},
	}}
	outcome, marked, erased, vanished := &purged.Outcome, roaring.New(), roaring.New(), roaring.New()
	for i, work := range job.Work {
		// The config may have changed since the listing.
		if _, err := c.checkUpsert(work.Request); err != nil {
			return nil, err
		}
		var marks upsert.Marks
		if err := marks.UnmarshalBinary(work.Detail); err != nil {
			return nil, table.Refuse(RuleUpsert, "segment %s: %w", s.Name, err)
		}
		outcome.Rows[i] = int64(roaring.AndNot(marks.Visible, vanished).GetCardinality())
		vanished.Or(marks.Visible)
		if marked.Or(marks.Docs); work.Request.Options.Erase {
			erased.Or(marks.Docs)
		}
	}
	if marked.IsEmpty() {
		return purged, nil
	}
	var err error
	if purged.Result, err = c.mark(ctx, s, marked, erased); err != nil {
		return nil, classify(err)
	}
	outcome.Action, outcome.NewCRC, outcome.BytesWritten = table.Mark, crcOf(purged.Result.Segment), purged.Result.Size()
	outcome.Timings["rewrite"] = time.Since(began)
	return purged, nil
}

func (c *Config) mark(ctx context.Context, s *segment.Segment, marked, erased *roaring.Bitmap) (*rewrite.Result, error) {
	fields, err := c.upsertFields()
	if err != nil {
		return nil, err
	}
	edits, err := c.upsertColumns(fields).Edits(s.Metadata, marked, erased)
	if err != nil {
		return nil, err
	}
	result, err := rewrite.Apply(ctx, s, edits, rewrite.Options{Servers: c.servers(), Consume: true, Retain: []string{fields.deleted.Name}})
	if err != nil {
		return nil, err
	}
	// The rewrite has checked the file. This checks it as a server would load it, which may make a column anew.
	seen, err := fields.markedAmong(ctx, c.Source(result.Segment), marked)
	if err == nil && !seen.Equals(marked) {
		err = table.Refuse(RuleNotPurged, "segment %s: servers would not see the marks in its replacement, which was not stored", s.Name)
	}
	if err != nil {
		return nil, errors.Join(err, result.Close())
	}
	return result, nil
}
