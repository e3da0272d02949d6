package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/dv"
	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/table"
)

const stagedFormat = 1

// staged is an outcome's detail: all that Settle needs to commit it.
type staged struct {
	Format int `json:"format"`
	place
	// Positions are the rows to hide, as a deletion vector.
	Positions []byte `json:"positions,omitempty"`
	// Successor is the data file that takes this one's place.
	Successor *written `json:"successor,omitempty"`
}

func stagedOf(outcome table.Outcome) (staged, error) {
	var s staged
	if err := json.Unmarshal(outcome.Detail, &s); err != nil || s.Format != stagedFormat {
		return s, table.Refuse("iceberg-outcome", "the outcome for %s is not in format %d", outcome.Unit, stagedFormat)
	}
	return s, nil
}

// Purge finds a data file's matches and stages their removal. The table does not change until Settle.
func (t *Table) Purge(ctx context.Context, job table.Job) (table.Outcome, error) {
	began := time.Now()
	outcome := table.Outcome{Unit: job.Unit, OldVersion: job.Version, Timings: map[string]time.Duration{}}
	r, u, requests, err := t.begin(ctx, job)
	if err != nil {
		return outcome, err
	}
	matches, err := r.match(ctx, u.file, requests, &outcome.BytesRead)
	if err != nil {
		return outcome, err
	}
	hidden, err := r.hidden(ctx, u, matches, slices.ContainsFunc(requests, r.rewritesFor))
	if err != nil {
		return outcome, err
	}
	rows, gone := lake.Share(matches, hidden)
	outcome.Rows, outcome.Action = rows, r.action(u.file, requests, matches, rows, gone)
	outcome.Timings["filter"] = time.Since(began)
	if outcome.Action == "" {
		return outcome, nil
	}

	outcome.Staged = true
	detail := staged{Format: stagedFormat, place: place{File: u.FilePath(), Manifest: u.manifest}}
	switch outcome.Action {
	case table.Mark:
		detail.Positions, err = dv.Encode(roaring64.AndNot(gone, hidden))
	case table.Rewrite:
		detail.Successor, err = r.rewrite(ctx, u.file, gone, requests[0].ID, &outcome)
	}
	if err == nil {
		outcome.Detail, err = json.Marshal(detail)
	}
	// The announcement comes last, so that a request cancelled during the rewrite leaves no file behind.
	if err == nil && job.BeforeWrite != nil {
		err = job.BeforeWrite(ctx, outcome)
	}
	if err != nil && detail.Successor != nil {
		err = errors.Join(err, r.storage.discard(ctx, detail.Successor.Path))
	}
	return outcome, err
}

func (t *Table) begin(ctx context.Context, job table.Job) (*reader, *unit, []table.Request, error) {
	var at place
	if len(job.Work) == 0 || json.Unmarshal(job.Work[0].Detail, &at) != nil {
		return nil, nil, nil, table.Refuse("iceberg-job", "the job for %s does not come from a listing", job.Unit)
	}
	r, err := t.loadToChange(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	s, err := r.snapshot(ctx, r.CurrentSnapshot())
	if err != nil {
		return nil, nil, nil, err
	}
	u, err := r.find(ctx, s, at, job.Version)
	if err != nil {
		return nil, nil, nil, err
	}
	requests := make([]table.Request, len(job.Work))
	for i, work := range job.Work {
		if err := r.accept(work.Request); err != nil {
			return nil, nil, nil, err
		}
		requests[i] = work.Request
	}
	return r, u, requests, nil
}

// stagedPrefix starts the name of every data file that a request writes, so that a crashed minion's can be found.
func stagedPrefix(requestID string) string { return "segpurge-" + digest(requestID) + "-" }

// rewrite writes a data file without the rows that are gone: beside it, unless it lies outside the table.
func (r *reader) rewrite(ctx context.Context, data *file, gone *roaring64.Bitmap, requestID string, outcome *table.Outcome) (*written, error) {
	began := time.Now()
	folder := folderOf(data.FilePath())
	_, inTable := within(r.Location(), data.FilePath())
	if _, inDataFolder := within(r.dataFolder(), data.FilePath()); !inTable && !inDataFolder {
		folder = r.dataFolder()
	}
	path := join(folder, stagedPrefix(requestID)+uuid.NewString()+".parquet")
	var successor *written
	err := r.openRows(ctx, data, func(stored *parquetfile.File) error {
		var result *parquetfile.Written
		err := r.stream(ctx, path, func(out io.Writer) (err error) {
			result, err = stored.Remove(ctx, gone, out, lineageOf(data)...)
			return err
		})
		if err == nil {
			successor = r.describe(path, data, stored, result)
			outcome.BytesRead, outcome.BytesWritten = outcome.BytesRead+stored.BytesRead(), result.Bytes
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, r.storage.discard(ctx, path))
	}
	outcome.Timings["rewrite"] = time.Since(began)
	return successor, nil
}

// lineageOf stores what the old file's rows inherit from their position and commit, both of which a rewrite changes.
func lineageOf(data *file) []parquetfile.Lineage {
	first := data.FirstRowID()
	if first == nil {
		return nil
	}
	return []parquetfile.Lineage{
		{Name: "_row_id", ID: rowIDField, HasID: true, Base: *first, Step: 1},
		{Name: "_last_updated_sequence_number", ID: lastSequenceField, HasID: true, Base: data.sequence()},
	}
}

// stream creates a file from what produce writes, without holding it in memory.
func (r *reader) stream(ctx context.Context, path string, produce func(io.Writer) error) error {
	body, out := io.Pipe()
	stored := make(chan error, 1)
	go func() {
		err := r.storage.write(ctx, path, body)
		body.CloseWithError(err)
		stored <- err
	}()
	defer out.CloseWithError(io.ErrUnexpectedEOF) // A panic must not leave the upload waiting.
	err := produce(out)
	out.CloseWithError(err)
	if storeErr := <-stored; err == nil && storeErr != nil {
		return fmt.Errorf("write its successor: %w", storeErr)
	}
	return err
}

// Landed is always false: Purge writes nothing that changes the table.
func (t *Table) Landed(_ context.Context, announced table.Outcome) (table.Outcome, bool, error) {
	return announced, false, nil
}
