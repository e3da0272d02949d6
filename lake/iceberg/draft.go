package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/segpurge/segpurge/lake/iceberg/internal/metadata"
	"github.com/segpurge/segpurge/table"
)

// draft is the next snapshot of the main branch, while it is put together.
type draft struct {
	*reader
	parent *snapshot
	id     int64
	added  []ice.DataFile
	// removed has entries by identity, and stale the manifests to write anew, which drops their DELETED entries.
	removed map[string]*file
	stale   map[string]bool
	// outputs are the files to store before the commit.
	outputs []output
}

type output struct {
	path string
	body []byte
}

func (r *reader) newDraft(ctx context.Context) (*draft, error) {
	parent, err := r.snapshot(ctx, r.CurrentSnapshot())
	if err != nil {
		return nil, err
	}
	random := uuid.New()
	id := int64((binary.BigEndian.Uint64(random[:]) ^ binary.BigEndian.Uint64(random[8:])) & math.MaxInt64)
	return &draft{reader: r, parent: parent, id: id, removed: map[string]*file{}, stale: map[string]bool{}}, nil
}

func (d *draft) remove(files ...*file) {
	for _, f := range files {
		d.removed[f.identity()], d.stale[f.manifest] = f, true
	}
}

// removeData takes a data file out, with the deletes that apply to it alone.
func (d *draft) removeData(data *file) {
	d.remove(data)
	d.remove(d.parent.byTarget[data.FilePath()]...)
}

func (d *draft) put(path string, body []byte) { d.outputs = append(d.outputs, output{path, body}) }

// build adds the manifests and their list to the outputs, and returns the snapshot that names them.
func (d *draft) build(ctx context.Context, operation string) (*metadata.Snapshot, error) {
	manifests, err := d.addedManifests()
	if err != nil {
		return nil, err
	}
	for _, listed := range d.parent.all {
		if count, known := liveFiles(listed); known && count == 0 {
			continue
		}
		if d.stale[listed.FilePath()] {
			if listed, err = d.rewriteManifest(ctx, listed); errors.Is(err, ice.ErrEmptyManifest) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		manifests = append(manifests, listed)
	}
	parent := d.CurrentSnapshot()
	next := &metadata.Snapshot{
		SnapshotID: d.id, ParentSnapshotID: &parent.SnapshotID, SchemaID: &d.CurrentSchema().ID,
		// A clock that lags must not put the snapshot before its parent.
		TimestampMs: max(time.Now().UnixMilli(), d.LastUpdatedMillis(), parent.TimestampMs+1),
		Summary:     d.summary(operation, parent.Summary),
	}
	if d.Version() >= formatDeletes {
		next.SequenceNumber = d.LastSequenceNumber() + 1
	}
	var list bytes.Buffer
	if err := d.writeList(&list, next, manifests); err != nil {
		return nil, table.Refuse("iceberg-manifest", "cannot write the manifest list: %w", err)
	}
	next.ManifestList = join(d.metadataFolder(), fmt.Sprintf("snap-%d-1-%s.avro", d.id, uuid.NewString()))
	d.put(next.ManifestList, list.Bytes())
	return next, nil
}

func (d *draft) writeList(body *bytes.Buffer, next *metadata.Snapshot, manifests []ice.ManifestFile) (err error) {
	var list *ice.ManifestListWriter
	switch d.Version() {
	case formatVectors:
		list, err = ice.NewManifestListWriterV3(body, d.id, next.SequenceNumber, d.NextRowID(), next.ParentSnapshotID)
	case formatDeletes:
		list, err = ice.NewManifestListWriterV2(body, d.id, next.SequenceNumber, next.ParentSnapshotID)
	default:
		list, err = ice.NewManifestListWriterV1(body, d.id, next.ParentSnapshotID)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(list.AddManifests(manifests), list.Close()); err != nil {
		return err
	}
	if end := list.NextRowID(); end != nil {
		next.FirstRowID, next.AddedRows = new(d.NextRowID()), new(*end-d.NextRowID())
	}
	return nil
}

func (d *draft) addedManifests() ([]ice.ManifestFile, error) {
	type kind struct {
		spec    int32
		content ice.ManifestContent
	}
	groups := map[kind][]ice.DataFile{}
	for _, added := range d.added {
		k := kind{added.SpecID(), ice.ManifestContentDeletes}
		if added.ContentType() == ice.EntryContentData {
			k.content = ice.ManifestContentData
		}
		groups[k] = append(groups[k], added)
	}
	var manifests []ice.ManifestFile
	for k, group := range groups {
		listed, err := d.writeManifest(k.spec, k.content, func(w *ice.ManifestWriter) error {
			for _, added := range group {
				if err := w.Add(ice.NewManifestEntry(ice.EntryStatusADDED, &d.id, nil, nil, added)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, listed)
	}
	return manifests, nil
}

// rewriteManifest records each removal as a DELETED entry, by which other writers notice a conflict with this commit.
func (d *draft) rewriteManifest(ctx context.Context, listed ice.ManifestFile) (ice.ManifestFile, error) {
	old, err := d.manifest(ctx, listed)
	if err != nil {
		return nil, err
	}
	return d.writeManifest(listed.PartitionSpecID(), listed.ManifestContent(), func(w *ice.ManifestWriter) (err error) {
		for i := 0; i < len(old.files) && err == nil; i++ {
			switch f := old.files[i]; {
			case !f.live():
			case d.removed[f.identity()] != nil:
				err = w.Delete(f.entry)
			default:
				err = w.Existing(f.entry)
			}
		}
		return err
	})
}

func (d *draft) writeManifest(specID int32, content ice.ManifestContent, fill func(*ice.ManifestWriter) error) (ice.ManifestFile, error) {
	var body bytes.Buffer
	var listed ice.ManifestFile
	path := join(d.metadataFolder(), uuid.NewString()+"-m0.avro")
	spec, schema, err := d.specForWriting(int(specID))
	if err != nil {
		return nil, err
	}
	w, err := ice.NewManifestWriter(d.Version(), &body, spec, schema, d.id, ice.WithManifestWriterContent(content))
	if err == nil {
		err = errors.Join(fill(w), w.Close())
	}
	if err == nil {
		listed, err = w.ToManifestFile(path, int64(body.Len()))
	}
	if err != nil {
		return nil, table.Refuse("iceberg-manifest", "cannot write a manifest: %w", err)
	}
	d.put(path, body.Bytes())
	return listed, nil
}

var notInAvroNames = regexp.MustCompile(`^[0-9]|[^A-Za-z0-9_]`)

// specForWriting returns a spec whose names Avro allows, as readers go by field id, and the newest schema that has all
// its source columns: for one that was dropped, the library would write null partition values.
func (v *version) specForWriting(id int) (ice.PartitionSpec, *ice.Schema, error) {
	fields := specFields(v.PartitionSpecByID(id))
	for i := range fields {
		fields[i].Name = notInAvroNames.ReplaceAllStringFunc(fields[i].Name, func(found string) string {
			if found[0] >= '0' && found[0] <= '9' {
				return "_" + found
			}
			return fmt.Sprintf("_x%X", []rune(found)[0])
		})
	}
	for _, schema := range slices.Backward(append(v.Schemas(), v.CurrentSchema())) {
		lacks := func(field ice.PartitionField) bool {
			_, found := schema.FindFieldByID(field.SourceID())
			return !found && !isVoid(field)
		}
		if !slices.ContainsFunc(fields, lacks) {
			return ice.NewPartitionSpecID(id, fields...), schema, nil
		}
	}
	return ice.PartitionSpec{}, nil, damaged("no schema has the columns of partition spec %d", id)
}
