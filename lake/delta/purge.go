package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/dv"
	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/table"
)

const (
	changeFormat = 1
	changeFolder = "_change_data"
	// A vector up to this size travels with its outcome, so that Settle can write a batch's vectors as one file.
	carriedVectorBytes = 16 << 10
)

// change is what Purge staged for one file, and is its outcome's Detail.
type change struct {
	Format int `json:"format"`
	// Read and Layout are the version and the layout's fingerprint that it rests on.
	Read   int64  `json:"read"`
	Layout string `json:"layout"`
	// Place and Vector are the logical file that it removes.
	Place  place  `json:"place"`
	Vector string `json:"vector,omitempty"`
	// Deleted counts the rows that queries will no longer see.
	Deleted int64 `json:"deleted"`
	// Add is nil if no row is left, and otherwise has Rows physical rows.
	Add  *addFile `json:"add,omitempty"`
	Rows int64    `json:"rows,omitempty"`
	// Frame is Add's vector, if that has no file yet.
	Frame []byte      `json:"frame,omitempty"`
	CDC   *changeFile `json:"cdc,omitempty"`
	// Staged are the keys of the files written.
	Staged []string `json:"staged,omitempty"`
}

func changesOf(outcomes []table.Outcome) ([]*change, error) {
	var changes []*change
	for _, outcome := range outcomes {
		if outcome.Action == "" {
			continue
		}
		c := new(change)
		if json.Unmarshal(outcome.Detail, c) != nil || c.Format != changeFormat {
			return nil, table.Refuse("unknown-outcome", "the outcome of %s is not in Delta change format %d", outcome.Unit, changeFormat)
		}
		changes = append(changes, c)
	}
	return changes, nil
}

// Purge stages a merged vector or a rewritten file. The table does not change until Settle.
func (t *Table) Purge(ctx context.Context, job table.Job) (table.Outcome, error) {
	started := time.Now()
	p, err := t.preparePurge(ctx, job)
	if err != nil {
		return table.Outcome{}, err
	}
	filtered := time.Now()
	p.outcome.Timings = map[string]time.Duration{"filter": filtered.Sub(started)}
	if p.outcome.Action == "" {
		return p.outcome, nil
	}
	err = p.stage(ctx)
	p.outcome.Staged, p.outcome.Timings["rewrite"] = true, time.Since(filtered)
	if err == nil {
		p.outcome.Detail, err = json.Marshal(&p.change)
	}
	if err == nil && job.BeforeWrite != nil {
		err = job.BeforeWrite(ctx, p.outcome)
	}
	if err != nil {
		return table.Outcome{}, errors.Join(err, t.discard(ctx, p.change.Staged))
	}
	return p.outcome, nil
}

// Landed is always false: Purge only stages, and Settle checks its own commit.
func (t *Table) Landed(_ context.Context, announced table.Outcome) (table.Outcome, bool, error) {
	return announced, false, nil
}

// filePurge is the work on one data file.
type filePurge struct {
	*Table
	snap *snapshot
	file *liveFile
	// hidden are the rows deleted before, and gone those with the job's matches.
	hidden, gone *roaring64.Bitmap
	outcome      table.Outcome
	change       change
}

func (t *Table) preparePurge(ctx context.Context, job table.Job) (*filePurge, error) {
	snap, err := t.head(ctx)
	if err != nil {
		return nil, err
	}
	if refusal := snap.readOnly(); refusal != nil {
		return nil, refusal
	}
	p := &filePurge{Table: t, snap: snap, outcome: table.Outcome{Unit: job.Unit, OldVersion: job.Version}}
	var requests []table.Request
	for _, work := range job.Work {
		if err := t.serves(snap, work.Request); err != nil {
			return nil, err
		}
		requests, p.file = append(requests, work.Request), snap.byPlace[place(work.Detail)]
	}
	if p.file == nil || p.file.place.name() != job.Unit || unitVersion(p.file.Vector) != job.Version {
		return nil, fmt.Errorf("file %s: %w", job.Unit, table.ErrStale)
	}
	matches, err := t.match(ctx, snap, p.file, requests)
	if err != nil {
		return nil, err
	}
	if p.hidden, err = t.store.hidden(ctx, p.file); err != nil {
		return nil, err
	}
	if err := t.count(ctx, p.file); err != nil {
		return nil, err
	}
	rows := p.file.rows.Load() - 1
	if !p.hidden.IsEmpty() && p.hidden.Maximum() >= uint64(rows) {
		return nil, damaged("the deletion vector of %s marks position %d of its %d rows", job.Unit, p.hidden.Maximum(), rows)
	}
	p.outcome.Rows, p.gone = lake.Share(matches, p.hidden)
	p.change = change{Format: changeFormat, Read: snap.version, Layout: snap.fingerprint, Place: p.file.place, Vector: p.file.Vector.id()}
	erase := false
	for i, request := range requests {
		p.change.Deleted += p.outcome.Rows[i]
		erase = erase || (erases(request) && !matches[i].IsEmpty())
	}
	p.outcome.Action = snap.choose(p.change.Deleted, int64(p.gone.GetCardinality()), rows, erase)
	return p, nil
}

func (p *filePurge) stage(ctx context.Context) error {
	// Once a commit has change data files, its feed is read from them alone, so a file removed whole needs one too.
	feeds := p.snap.feedsChanges() && !p.snap.marks() && p.change.Deleted > 0
	switch {
	case p.outcome.Action == table.Mark:
		return p.stageVector(ctx)
	case p.outcome.Action == table.Delete && !feeds:
		return nil
	}
	return p.withData(ctx, p.file, func(data *parquetfile.File) (err error) {
		if p.outcome.Action == table.Rewrite {
			err = p.stageRewrite(ctx, data)
		}
		if err == nil && feeds {
			err = p.stageChangeData(ctx, data)
		}
		p.outcome.BytesRead = data.BytesRead()
		return err
	})
}

func (p *filePurge) stageVector(ctx context.Context) error {
	frame, err := dv.Encode(p.gone)
	if err != nil {
		return err
	}
	add := *p.file.addFile
	add.DataChange = true
	add.Vector = &vector{Storage: storedByUUID, Size: int32(len(frame) - dv.FrameOverhead), Cardinality: int64(p.gone.GetCardinality())}
	p.change.Add, p.change.Rows, p.outcome.BytesWritten = &add, p.file.rows.Load()-1, int64(len(frame))
	if add.Stats, err = loosened(add.Stats, p.change.Rows); err != nil {
		return err
	}
	if len(frame) <= carriedVectorBytes {
		p.change.Frame = frame
		return nil
	}
	var file vectorFile
	id := uuid.New()
	add.Vector.Where, add.Vector.Offset = encodeZ85(id[:]), file.add(frame)
	p.change.Staged = append(p.change.Staged, vectorKey(id))
	_, err = p.store.Create(ctx, vectorKey(id), bytes.NewReader(file.content))
	return err
}

// folder is where a file's successors go: beside it, unless it belongs to another table.
func (p *filePurge) folder() string {
	if !p.file.place.inside() {
		return ""
	}
	return path.Dir(string(p.file.place))
}

func (p *filePurge) stageRewrite(ctx context.Context, data *parquetfile.File) error {
	lineage, err := p.rowTracking()
	if err != nil {
		return err
	}
	key := path.Join(p.folder(), "part-00000-"+uuid.NewString()+"-c000.parquet")
	written, err := p.write(ctx, key, data, p.gone, lineage...)
	if err != nil {
		return err
	}
	p.change.Rows, p.change.Add = written.Rows, &addFile{
		Path: toURI(key), Partition: p.file.Partition, Size: written.Bytes, ModificationTime: time.Now().UnixMilli(),
		DataChange: p.change.Deleted > 0, Tags: p.file.Tags, Clustering: p.file.Clustering,
	}
	p.change.Add.Stats, err = p.snap.rewrittenStats(p.file.Stats, data, written)
	return err
}

// rowTracking gives the columns that keep each row's id and commit version as its position shifts.
func (p *filePurge) rowTracking() ([]parquetfile.Lineage, error) {
	if !p.snap.keepsRowIDs() {
		return nil, nil
	}
	ids := p.snap.setting("rowTracking.materializedRowIdColumnName")
	versions := p.snap.setting("rowTracking.materializedRowCommitVersionColumnName")
	if ids == "" || versions == "" || p.file.BaseRowID == nil || p.file.RowCommitVersion == nil {
		return nil, damaged("row tracking is enabled, but its column names or the file's base row id are missing")
	}
	return []parquetfile.Lineage{
		{Name: ids, Base: *p.file.BaseRowID, Step: 1},
		{Name: versions, Base: *p.file.RowCommitVersion},
	}, nil
}

func (p *filePurge) stageChangeData(ctx context.Context, data *parquetfile.File) error {
	others := roaring64.Flip(roaring64.AndNot(p.gone, p.hidden), 0, uint64(data.Rows()))
	key := path.Join(changeFolder, p.folder(), "cdc-00000-"+uuid.NewString()+".c000.parquet")
	written, err := p.write(ctx, key, data, others, parquetfile.Lineage{Name: "_change_type", Text: "delete"})
	if err == nil {
		p.change.CDC = &changeFile{Path: toURI(key), Partition: p.file.Partition, Size: written.Bytes}
	}
	return err
}

// write streams a file without some rows into the store.
func (p *filePurge) write(ctx context.Context, key string, data *parquetfile.File, without *roaring64.Bitmap, added ...parquetfile.Lineage) (*parquetfile.Written, error) {
	p.change.Staged = append(p.change.Staged, key)
	reader, writer := io.Pipe()
	stored := make(chan error, 1)
	go func() {
		_, err := p.store.Create(ctx, key, reader)
		reader.CloseWithError(err)
		stored <- err
	}()
	written, err := data.Remove(ctx, without, writer, added...)
	writer.CloseWithError(err)
	if storeErr := <-stored; err == nil {
		err = storeErr
	}
	if err != nil {
		return nil, err
	}
	p.outcome.BytesWritten += written.Bytes
	return written, nil
}

// discardTime bounds the clean-up after a call whose own context may have ended.
const discardTime = time.Minute

// discard deletes staged files that no commit names or ever will.
func (t *Table) discard(ctx context.Context, keys []string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTime)
	defer cancel()
	defer lake.RemoveEmptyFolders(t.store, keys...)
	return lake.Scan(ctx, len(keys), func(ctx context.Context, i int) error {
		return lake.FileError(keys[i], t.store.Delete(ctx, keys[i]))
	})
}
