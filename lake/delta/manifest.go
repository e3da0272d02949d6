package delta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/segstore"
)

const (
	manifestFolder   = "_symlink_format_manifest"
	manifestName     = "manifest"
	nullPartition    = "__HIVE_DEFAULT_PARTITION__"
	maxManifestBytes = 1 << 30
)

// updateManifests brings the symlink manifests of a table that keeps them up to date. Given changes, it reads only the
// manifests of their partitions. It starts again if the table moves meanwhile, lest it undo a newer writer's manifests.
func (t *Table) updateManifests(ctx context.Context, changes []*change) error {
	for range maxRaces {
		snap, err := t.head(ctx)
		if err != nil || !snap.keepsManifests() {
			return err
		}
		if refusal := snap.readOnly(); refusal != nil {
			return refusal
		}
		if err := t.writeManifests(ctx, snap, changes); err != nil || t.isHead(ctx, snap) {
			return err
		}
	}
	return errors.New("other writers keep changing the table")
}

func (t *Table) existingManifests(ctx context.Context) (map[string]bool, error) {
	keys := map[string]bool{}
	for object, err := range t.store.List(ctx, manifestFolder) {
		if err != nil {
			return nil, err
		}
		if path.Base(object.Key) == manifestName {
			keys[object.Key] = true
		}
	}
	return keys, nil
}

func (t *Table) writeManifests(ctx context.Context, snap *snapshot, changes []*change) error {
	existing, err := t.existingManifests(ctx)
	if err != nil {
		return err
	}
	wanted := map[string][]string{}
	if len(snap.partitions) == 0 {
		wanted[snap.manifestKey(nil)] = nil
	}
	for _, file := range snap.files {
		key := snap.manifestKey(file.Partition)
		wanted[key] = append(wanted[key], t.store.hadoopPath(file.place)+"\n")
	}
	touched := map[string]bool{}
	for _, c := range changes {
		if tombstone := snap.tombstones[fileID{c.Place, c.Vector}]; tombstone != nil {
			touched[snap.manifestKey(tombstone.Partition)] = true
		}
	}
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(wanted)), func(key string) bool {
		return len(touched) > 0 && existing[key] && !touched[key]
	})
	err = lake.Scan(ctx, len(keys), func(ctx context.Context, i int) error { return t.writeManifest(ctx, keys[i], wanted[keys[i]]) })
	if err != nil {
		return err
	}
	for key := range existing {
		if _, ok := wanted[key]; ok {
			continue
		}
		if err := t.store.remove(ctx, key); err != nil {
			return err
		}
		lake.RemoveEmptyFolders(t.store, key)
	}
	return nil
}

func (t *Table) writeManifest(ctx context.Context, key string, lines []string) error {
	old, _, err := segstore.ReadAll(ctx, t.store, key, maxManifestBytes)
	if err != nil && !errors.Is(err, segstore.ErrNotFound) {
		return lake.FileError(key, err)
	}
	slices.Sort(lines)
	if err == nil && slices.Equal(lines, slices.Sorted(strings.Lines(string(old)))) {
		return nil
	}
	return t.store.overwrite(ctx, key, strings.Join(lines, ""))
}

func (s *storage) hadoopPath(p place) string {
	if rest, onS3 := strings.CutPrefix(s.absolute(p), "s3://"); onS3 {
		return s.scheme + "://" + rest
	}
	return "file:" + s.absolute(p)
}

func (s *schema) manifestKey(partition partitionValues) string {
	key := manifestFolder
	for _, c := range s.partitions {
		text, _ := c.partitionText(partition)
		if text == "" {
			text = nullPartition
		}
		key += "/" + escapeForHive(c.physical[0]) + "=" + escapeForHive(text)
	}
	return key + "/" + manifestName
}

// escapeForHive spells a name or value as it appears in a partition's folder.
func escapeForHive(text string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || strings.IndexByte("\"#%'*/:=?\\\x7f{[]^", b) >= 0 {
			fmt.Fprintf(&out, "%%%02X", b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}
