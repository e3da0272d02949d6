package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

const (
	checkpointGroupRows    = 100_000
	maxLastCheckpointBytes = 64 << 20
)

// writeCheckpoint makes sure that a snapshot can be read without the log before it. It leaves out the tombstones of
// erased files, whose paths and partition values are what is being removed.
func (t *Table) writeCheckpoint(ctx context.Context, snap *snapshot, listing *logListing, erased func(place) bool) error {
	if refusal := snap.readOnly(); refusal != nil && refusal.Rule == ruleFeature {
		return refusal
	}
	at := slices.IndexFunc(listing.checkpoints, func(files []logFile) bool { return files[0].version == snap.version })
	files := []logFile{classify(segstore.Object{Key: fmt.Sprintf("%s/%020d.checkpoint.parquet", logFolder, snap.version)})}
	if at >= 0 {
		files = listing.checkpoints[at]
	} else if err := t.createCheckpoint(ctx, files[0].Key, snap.actions(erased)); err != nil {
		return fmt.Errorf("write the checkpoint of version %d: %w", snap.version, err)
	}
	// All that follows deletes the only other copy of this state.
	stored, err := t.readCheckpoint(ctx, files)
	if err == nil {
		err = stored.seal()
	}
	if err != nil {
		return err
	}
	if !stored.sameAs(snap) {
		return damaged("the checkpoint of version %d differs from its commits", snap.version)
	}
	return t.pointAtCheckpoint(ctx, stored, files[0].parts)
}

func (s *snapshot) sameAs(other *snapshot) bool {
	for id := range s.files {
		if other.files[id] == nil {
			return false
		}
	}
	return len(s.files) == len(other.files) && s.metadata.Schema == other.metadata.Schema && len(s.domains) == len(other.domains)
}

func (t *Table) createCheckpoint(ctx context.Context, key string, actions []action) error {
	var out bytes.Buffer
	writer := parquet.NewGenericWriter[action](&out,
		parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1), parquet.MaxRowsPerRowGroup(checkpointGroupRows),
		parquet.DefaultEncoding(&parquet.Plain))
	if _, err := writer.Write(actions); err != nil {
		return err
	}
	if err := writer.Close(); err != nil {
		return err
	}
	if err := checkEncoding(ctx, out.Bytes(), actions); err != nil {
		return err
	}
	if _, err := t.store.Create(ctx, key, &out); !errors.Is(err, segstore.ErrPrecondition) {
		return err
	}
	return nil
}

// checkEncoding reads a checkpoint back before it is published, as every reader will then prefer it to the commits.
func checkEncoding(ctx context.Context, encoded []byte, actions []action) error {
	file, err := parquetfile.Open(bytes.NewReader(encoded), int64(len(encoded)))
	if err != nil {
		return err
	}
	differs := table.Refuse("checkpoint-check", "it does not read back as it was written")
	if file.Rows() != int64(len(actions)) {
		return differs
	}
	return file.EachJSON(ctx, func([]string) bool { return true }, func(row []byte) error {
		read, ok := parseAction(row)
		if !ok {
			return differs
		}
		got, gotErr := json.Marshal(read)
		want, wantErr := json.Marshal(&actions[0])
		if actions = actions[1:]; !bytes.Equal(got, want) {
			return differs
		}
		return errors.Join(gotErr, wantErr)
	})
}

// actions are a checkpoint's rows. A table with V2 checkpoints gets one of those, under the classic name.
func (s *snapshot) actions(erased func(place) bool) []action {
	p := *s.protocol
	// These lists must be there exactly from the versions that name features.
	if p.ReaderFeatures = nil; p.Reader >= namedReaderVersion {
		p.ReaderFeatures = append([]string{}, s.reads...)
	}
	if p.WriterFeatures = nil; p.Writer >= namedWriterVersion {
		p.WriterFeatures = append([]string{}, s.writes...)
	}
	all := []action{{Protocol: &p}, {Metadata: s.metadata}}
	if s.supports(featureV2Checkpoint) {
		all = append(all, action{Checkpoint: &checkpointMetadata{Version: s.version}})
	}
	for _, txn := range s.transactions {
		all = append(all, action{Txn: txn})
	}
	for _, domain := range s.domains {
		all = append(all, action{Domain: domain})
	}
	for _, file := range s.files {
		add := *file.addFile
		add.DataChange = false
		all = append(all, action{Add: &add})
	}
	for id, tombstone := range s.tombstones {
		if remove := *tombstone; !erased(id.place) {
			remove.DataChange, remove.Stats = false, ""
			all = append(all, action{Remove: &remove})
		}
	}
	return all
}

// pointAtCheckpoint moves _last_checkpoint forward, as some readers fail if the checkpoint that it names is gone.
func (t *Table) pointAtCheckpoint(ctx context.Context, stored *snapshot, parts int) error {
	hint, _, err := segstore.ReadAll(ctx, t.store, lastCheckpoint, maxLastCheckpointBytes)
	if err != nil && !errors.Is(err, segstore.ErrNotFound) {
		return err
	}
	if version := gjson.GetBytes(hint, "version"); version.Exists() && version.Int() >= stored.version {
		return nil
	}
	size := 2 + len(stored.files) + len(stored.tombstones) + len(stored.transactions) + len(stored.domains)
	if stored.supports(featureV2Checkpoint) {
		size++
	}
	content := fmt.Sprintf(`{"version":%d,"size":%d`, stored.version, size)
	if parts > 0 {
		content += fmt.Sprintf(`,"parts":%d`, parts)
	}
	return t.store.overwrite(ctx, lastCheckpoint, content+"}\n")
}
