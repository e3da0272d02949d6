package pinot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/segpurge/segpurge/rewrite"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

func (t *storeTable) Purge(ctx context.Context, job table.Job) (table.Outcome, error) {
	if refusal := t.readOnly(); refusal != nil {
		return table.Outcome{}, refusal
	}
	config, detail, err := t.jobConfig(job)
	if err != nil {
		return table.Outcome{}, err
	}
	began := time.Now()
	old, object, err := t.fetch(ctx, job)
	if err != nil {
		return table.Outcome{}, err
	}
	download := time.Since(began)
	purged, err := config.purge(ctx, old, job, !detail.allowsDelete(old.Name))
	old.Close()
	if err != nil {
		return table.Outcome{}, err
	}
	defer purged.Close()

	outcome := purged.Outcome
	outcome.BytesRead, outcome.Timings = object.Size, withTiming(outcome.Timings, "download", download)
	if detail.Copy {
		clear(outcome.Rows)
	}
	if outcome.Action == "" {
		outcome.NewVersion = job.Version
		return outcome, nil
	}
	outcome.Remaining = t.copiesLeftBy(object)
	began = time.Now()
	if purged.Result == nil {
		err = t.delete(ctx, job, outcome)
	} else {
		err = t.replace(ctx, job, purged.Result, &outcome)
	}
	if err != nil {
		return table.Outcome{}, classifyWrite(err)
	}
	outcome.Timings = withTiming(outcome.Timings, "upload", time.Since(began))
	t.learn(outcome)
	return outcome, nil
}

// withTiming makes a copy, since an announced outcome may still hold the old map.
func withTiming(timings map[string]time.Duration, stage string, took time.Duration) map[string]time.Duration {
	more := map[string]time.Duration{stage: took}
	maps.Copy(more, timings)
	return more
}

func (t *storeTable) jobConfig(job table.Job) (*Config, unitDetail, error) {
	if !t.hasConfig() {
		detail, err := decodeDetails(job.Work)
		return detail.config(t.name, job.Work), detail, err
	}
	s, err := t.givenScope()
	if err != nil || s.Upsert != nil { // The details of an upsert table's units are not ours.
		return s.Config, unitDetail{}, err
	}
	detail, err := decodeDetails(job.Work)
	return s.Config, detail, err
}

// fetch returns the planned version of a segment: from the listing, if that kept it.
func (t *storeTable) fetch(ctx context.Context, job table.Job) (*unpacked, segstore.Object, error) {
	opened, err := t.claim(ctx, job.Unit, job.Version)
	if err != nil {
		return nil, segstore.Object{}, err
	}
	var object segstore.Object
	if opened == nil {
		opened, object, err = t.read(ctx, job.Unit, job.Version)
	} else if object, err = t.catalog.store.Stat(ctx, t.key(job.Unit)); err != nil {
		opened.Close()
	}
	if err == nil && object.Version != job.Version {
		opened.Close()
		err = segstore.ErrNotFound
	}
	if errors.Is(err, segstore.ErrNotFound) {
		err = fmt.Errorf("segment %s: %w", job.Unit, table.ErrStale)
	}
	return opened, object, err
}

func (t *storeTable) delete(ctx context.Context, job table.Job, outcome table.Outcome) error {
	if err := job.BeforeWrite(ctx, outcome); err != nil {
		return err
	}
	return t.catalog.store.DeleteIfUnchanged(ctx, t.key(job.Unit), job.Version)
}

func (t *storeTable) replace(ctx context.Context, job table.Job, result *rewrite.Result, outcome *table.Outcome) error {
	if outcome.Action == table.Delete {
		outcome.Action = table.Rewrite
	}
	outcome.BytesWritten, outcome.Detail = result.Size(), mustJSON(outcomeDetail{Format: detailFormat, Docs: result.Segment.Docs})
	if err := job.BeforeWrite(ctx, *outcome); err != nil {
		return err
	}
	written, err := t.catalog.store.Replace(ctx, t.key(job.Unit), job.Version, wholeArchive{result.Reader(), result})
	if err != nil {
		return err
	}
	if written.Size != outcome.BytesWritten || written.Version == job.Version {
		return table.Refuse(RuleNotPurged, "the store acknowledged the new %s but did not take it", job.Unit)
	}
	outcome.NewVersion = written.Version
	return nil
}

// wholeArchive lets a store that takes the body in one go do so without a buffer between.
type wholeArchive struct {
	*io.SectionReader
	archive io.WriterTo
}

func (a wholeArchive) WriteTo(w io.Writer) (int64, error) {
	if at, err := a.Seek(0, io.SeekCurrent); err != nil || at > 0 {
		return io.Copy(w, a.SectionReader)
	}
	n, err := a.archive.WriteTo(w)
	_, seekErr := a.Seek(n, io.SeekStart)
	return n, errors.Join(err, seekErr)
}

func classifyWrite(err error) error {
	switch {
	case errors.Is(err, segstore.ErrPrecondition):
		return fmt.Errorf("%w: %w", table.ErrStale, err)
	case errors.Is(err, segstore.ErrUnsupported), errors.Is(err, segstore.ErrInvalidKey):
		return table.Refuse(RuleUnsafeStore, "%w", err)
	}
	return err
}

// learn derives a rewritten file's facts from the old one's. Its time bounds still hold, if loosely.
func (f *folder) learn(outcome table.Outcome) {
	var detail outcomeDetail
	if outcome.NewVersion == "" || json.Unmarshal(outcome.Detail, &detail) != nil || detail.Format != detailFormat {
		return
	}
	if old := f.recall(outcome.Unit, outcome.OldVersion); old != nil {
		rewritten := *old
		rewritten.Docs = detail.Docs
		f.remember(outcome.Unit, outcome.NewVersion, &rewritten)
	}
}

// Landed looks at the file itself. If a third writer has replaced it since, the answer is no: rows may then go
// uncounted, but are never counted twice.
func (t *storeTable) Landed(ctx context.Context, announced table.Outcome) (table.Outcome, bool, error) {
	object, err := t.catalog.store.Stat(ctx, t.key(announced.Unit))
	switch {
	case errors.Is(err, segstore.ErrNotFound):
		return t.landedIfGone(ctx, announced)
	case err != nil:
		return announced, false, err
	case announced.Action == table.Delete || object.Version == announced.OldVersion || object.Size != announced.BytesWritten:
		return announced, false, nil
	}
	current, object, err := t.read(ctx, announced.Unit, "")
	if _, refused := errors.AsType[*table.Refusal](err); refused {
		return announced, false, nil // What we write, we can read.
	} else if err != nil {
		return announced, false, err
	}
	defer current.Close()
	if crcOf(current.Segment) != announced.NewCRC {
		return announced, false, nil
	}
	announced.NewVersion = object.Version
	return announced, true, nil
}

// landedIfGone makes sure that it is the file that is gone, and not the store.
func (t *storeTable) landedIfGone(ctx context.Context, announced table.Outcome) (table.Outcome, bool, error) {
	for _, err := range t.catalog.store.Children(ctx, "") {
		if err != nil {
			return announced, false, err
		}
		break
	}
	return announced, announced.Action == table.Delete, nil
}
