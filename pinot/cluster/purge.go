package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/table"
)

// recentRefresh is how long a replica's old file may explain a broker's count.
const recentRefresh = 10 * time.Minute

// Purge rewrites one segment and uploads it over the planned version. A segment with no row left is uploaded empty, and
// Settle deletes it.
func (t *Table) Purge(ctx context.Context, job table.Job) (table.Outcome, error) {
	d, err := t.definition(ctx)
	if err != nil {
		return table.Outcome{}, err
	}
	s, err := t.planned(ctx, job)
	if err != nil {
		return table.Outcome{}, err
	}
	purged, err := t.rewrite(ctx, d, s, job)
	if err != nil {
		return table.Outcome{}, err
	}
	defer purged.Close()
	outcome := purged.Outcome
	if outcome.Action == "" {
		outcome.NewVersion = job.Version
		return outcome, nil
	}
	if outcome.NewVersion = outcome.NewCRC; outcome.NewCRC == job.Version {
		return table.Outcome{}, fmt.Errorf("the rewrite of %s has the old CRC, so Pinot would ignore it", job.Unit)
	}
	if err := checkAgainstBroker(job, outcome, s.segments[job.Unit]); err != nil {
		return table.Outcome{}, err
	}
	// An upload succeeds on a segment that a merge has just hidden, and its rows would be counted twice.
	if s, err = t.planned(ctx, job); err != nil {
		return table.Outcome{}, err
	}
	if outcome.Action == table.Delete {
		if outcome.Action, err = t.actionOnEmptied(ctx, s, job.Unit); err != nil {
			return table.Outcome{}, err
		}
	}
	write := newWrite(t.name, s, job, outcome.NewCRC)
	if outcome.Detail, err = json.Marshal(write); err != nil {
		return table.Outcome{}, err
	}
	if err := job.BeforeWrite(ctx, outcome); err != nil {
		return table.Outcome{}, err
	}
	return t.upload(ctx, s, outcome, write, purged.Result.Reader())
}

// planned returns ErrStale unless the segment is live, committed and at the job's version.
func (t *Table) planned(ctx context.Context, job table.Job) (*snapshot, error) {
	s, err := t.snapshotOf(ctx, job.Unit)
	if err != nil {
		return nil, err
	}
	segment, known := s.segments[job.Unit]
	if !known || !s.live(job.Unit) || s.consuming(job.Unit) || segment.CRC != job.Version {
		return nil, fmt.Errorf("segment %s: %w", job.Unit, table.ErrStale)
	}
	if segment.Locked {
		return nil, waitForLock(job.Unit)
	}
	return s, nil
}

func (t *Table) rewrite(ctx context.Context, d *definition, s *snapshot, job table.Job) (*pinot.Purged, error) {
	began := time.Now()
	opened, err := t.fetch(ctx, s, job.Unit)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	download := time.Since(began)
	purged, err := d.Purge(ctx, opened, job, true)
	if err != nil {
		return nil, err
	}
	purged.Outcome.BytesRead, purged.Outcome.Timings["download"] = max(s.segments[job.Unit].Bytes, 0), download
	return purged, nil
}

// checkAgainstBroker refuses to delete more rows than Pinot itself selected.
func checkAgainstBroker(job table.Job, outcome table.Outcome, segment pinotapi.Segment) error {
	if outcome.Action == table.Mark || time.Since(segment.Refreshed) < recentRefresh {
		return nil
	}
	for i, work := range job.Work {
		var plan unitDetail
		if len(work.Detail) == 0 {
			continue
		}
		if err := json.Unmarshal(work.Detail, &plan); err != nil || plan.Version != detailVersion {
			return fmt.Errorf("the plan for %s is not in version %d of its format", job.Unit, detailVersion)
		}
		if outcome.Rows[i] > plan.BrokerRows {
			return table.Refuse(RuleBrokerDisagrees, "%d rows match in the file of %s, but the broker selected only %d; "+
				"reload the segment if the table's schema or config has changed", outcome.Rows[i], job.Unit, plan.BrokerRows)
		}
	}
	return nil
}

func (t *Table) actionOnEmptied(ctx context.Context, s *snapshot, name string) (table.Action, error) {
	if t.name.Type == pinotapi.Realtime {
		var err error
		if s, err = t.snapshot(ctx); err != nil {
			return "", err
		}
	}
	return s.actionOnEmptied(name), nil
}

// upload trusts no reply but a refusal: the segment's metadata says what happened.
func (t *Table) upload(ctx context.Context, s *snapshot, outcome table.Outcome, write write, archive *io.SectionReader) (table.Outcome, error) {
	name, began := outcome.Unit, time.Now()
	failure := t.client.Replace(ctx, t.name, pinotapi.Replacement{
		OldCRC: outcome.OldVersion, Archive: archive, Size: archive.Size(), Custom: write.custom,
	})
	outcome.Timings["upload"] = time.Since(began)
	now, found, err := t.client.Segment(ctx, t.name, name)
	if err != nil {
		return table.Outcome{}, fmt.Errorf("learn whether %s was replaced: %w", name, errors.Join(failure, err))
	}
	if write.landed(outcome, now) || (failure == nil && now.CRC != outcome.OldVersion) {
		if found {
			t.awaitRefresh(ctx, s, name, now)
		}
		return write.complete(t.name, outcome, now), nil
	}
	switch pinotapi.Status(failure) {
	case http.StatusPreconditionFailed, http.StatusGone:
		return table.Outcome{}, fmt.Errorf("segment %s: %w", name, table.ErrStale)
	case http.StatusConflict:
		return table.Outcome{}, waitForLock(name)
	case http.StatusBadRequest, http.StatusForbidden, http.StatusRequestEntityTooLarge:
		reply, _ := errors.AsType[*pinotapi.StatusError](failure)
		return table.Outcome{}, table.Refuse(RuleUploadRejected, "upload %s: %w", name, reply)
	}
	if failure == nil {
		failure = errors.New("the controller acknowledged it, and still holds the old CRC")
	}
	return table.Outcome{}, fmt.Errorf("upload %s: %w", name, failure)
}

// Landed looks for the write in the segment's custom map, which also remembers it after a later purge.
func (t *Table) Landed(ctx context.Context, announced table.Outcome) (table.Outcome, bool, error) {
	write, err := readWrite(announced)
	if err != nil {
		return table.Outcome{}, false, err
	}
	now, _, err := t.client.Segment(ctx, t.name, announced.Unit)
	switch {
	case err != nil:
		return table.Outcome{}, false, err
	case write.landed(announced, now):
		return write.complete(t.name, announced, now), true, nil
	case now.Locked && now.CRC == announced.OldVersion:
		return table.Outcome{}, false, waitForLock(announced.Unit) // The upload that holds it may be the announced one.
	}
	return table.Outcome{}, false, nil
}
