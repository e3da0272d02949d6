package iceberg

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/segpurge/segpurge/lake/iceberg/internal/metadata"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

const (
	metadataFolder = "metadata"
	metadataSuffix = ".metadata.json"
	versionHint    = metadataFolder + "/version-hint.text"
	// MaxNamespaceDepth bounds how deep Tables looks for tables.
	MaxNamespaceDepth = 8
)

var versionName = regexp.MustCompile(`^v(\d{1,9})(\.metadata\.json|\.gz\.metadata\.json|\.metadata\.json\.gz)$`)

// versionSuffixes are the spellings of a metadata file in the Hadoop layout, in the order in which Java looks.
var versionSuffixes = []string{metadataSuffix, ".gz" + metadataSuffix, metadataSuffix + ".gz"}

// folderCatalog is the Hadoop layout, in which the current metadata is the highest metadata/vN.metadata.json.
type folderCatalog struct {
	root    segstore.Store
	storage *storage
	// parsed has each table's last version, by its folder.
	parsed *lru.Cache[string, parsedVersion]
}

type parsedVersion struct {
	object  segstore.Object
	version *version
}

func newFolderCatalog(ctx context.Context, location string, files *storage) (*folderCatalog, error) {
	const rememberedTables = 64
	root, err := segstore.Open(ctx, location, files.options)
	if err != nil {
		return nil, err
	}
	parsed, err := lru.New[string, parsedVersion](rememberedTables)
	return &folderCatalog{root: root, storage: files, parsed: parsed}, err
}

func (f *folderCatalog) close() error { return nil }

// ownName is that of the table which the root itself may be.
func (f *folderCatalog) ownName() string { return path.Base(f.root.Location("")) }

func (f *folderCatalog) canonical(_ context.Context, name string) (string, error) {
	if name == "" {
		return f.ownName(), nil
	}
	return name, nil
}

func (f *folderCatalog) names(ctx context.Context) ([]string, error) {
	names, err := f.namesBelow(ctx, "", 0)
	slices.Sort(names)
	return names, err
}

func (f *folderCatalog) namesBelow(ctx context.Context, folder string, depth int) ([]string, error) {
	var subfolders, names []string
	for child, err := range f.root.Children(ctx, folder) {
		if err != nil {
			return nil, err
		}
		if child.Folder && !strings.Contains(path.Base(child.Key), ".") {
			subfolders = append(subfolders, child.Key)
		}
	}
	if slices.Contains(subfolders, path.Join(folder, metadataFolder)) {
		_, _, err := f.newest(ctx, folder)
		_, refused := errors.AsType[*table.Refusal](err)
		switch {
		case err == nil && folder == "":
			return []string{f.ownName()}, nil
		case err == nil:
			return []string{strings.ReplaceAll(folder, "/", ".")}, nil
		case refused:
			return nil, nil
		case !errors.Is(err, table.ErrNotFound):
			return nil, err
		}
	}
	if depth > MaxNamespaceDepth {
		return nil, nil
	}
	for _, subfolder := range subfolders {
		found, err := f.namesBelow(ctx, subfolder, depth+1)
		if err != nil {
			return nil, err
		}
		names = append(names, found...)
	}
	return names, nil
}

func (f *folderCatalog) load(ctx context.Context, name string) (*version, error) {
	if name == f.ownName() {
		if found, err := f.loadFrom(ctx, ""); !errors.Is(err, table.ErrNotFound) {
			return found, err
		}
	}
	levels := strings.Split(name, ".")
	if !slices.Contains(levels, "") && !strings.ContainsAny(name, "/\x00") {
		if found, err := f.loadFrom(ctx, path.Join(levels...)); !errors.Is(err, table.ErrNotFound) {
			return found, err
		}
	}
	return nil, fmt.Errorf("%w: %s holds no Iceberg table named %q", table.ErrNotFound, f.root.Location(""), name)
}

func (f *folderCatalog) loadFrom(ctx context.Context, folder string) (*version, error) {
	number, object, err := f.newest(ctx, folder)
	if err != nil {
		return nil, err
	}
	if last, ok := f.parsed.Get(folder); ok && last.object == object {
		return last.version, nil
	}
	location := f.root.Location(object.Key)
	text, err := readMetadataText(ctx, f.storage, location)
	if err != nil {
		return nil, err
	}
	loaded, err := parseVersion(text, location)
	if err != nil {
		return nil, err
	}
	loaded.folder, loaded.folderKey, loaded.number = f.root.Location(folder), folder, number
	f.parsed.Add(folder, parsedVersion{object, loaded})
	return loaded, nil
}

func readMetadataText(ctx context.Context, files *storage, location string) ([]byte, error) {
	text, err := files.read(ctx, location)
	if err != nil || !strings.Contains(path.Base(location), ".gz") {
		return text, err
	}
	// It is measured first, so that a file past the limit takes no memory.
	size, err := unzip(io.Discard, text)
	if err != nil {
		return nil, damaged("%s: %w", location, err)
	}
	if size > MaxMetadataBytes {
		return nil, table.Refuse(ruleLimit, "%s unpacks to more than the limit of %d bytes", location, MaxMetadataBytes)
	}
	plain := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = unzip(plain, text)
	return plain.Bytes(), err
}

func unzip(to io.Writer, packed []byte) (int64, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return 0, err
	}
	return io.Copy(to, io.LimitReader(unzipped, MaxMetadataBytes+1))
}

// newest finds the current metadata file. The hint may lag, be missing or be wrong, so it is only where to start.
func (f *folderCatalog) newest(ctx context.Context, folder string) (int, segstore.Object, error) {
	const longestHint = 1 << 10
	hint, _, err := segstore.ReadAll(ctx, f.root, path.Join(folder, versionHint), longestHint)
	if unlessMissing(err) != nil {
		return 0, segstore.Object{}, err
	}
	number, _ := strconv.Atoi(strings.TrimSpace(string(hint)))
	var newest segstore.Object
	for ; number > 0; number++ {
		object, err := f.statVersion(ctx, folder, number)
		if isMissing(err) {
			break
		} else if err != nil {
			return 0, newest, err
		}
		newest = object
	}
	if newest.Key == "" {
		return f.newestListed(ctx, folder)
	}
	return number - 1, newest, nil
}

func (f *folderCatalog) statVersion(ctx context.Context, folder string, number int) (object segstore.Object, err error) {
	for _, suffix := range versionSuffixes {
		if object, err = f.root.Stat(ctx, versionKey(folder, number, suffix)); !isMissing(err) {
			break
		}
	}
	return object, err
}

func versionKey(folder string, number int, suffix string) string {
	return path.Join(folder, metadataFolder, "v"+strconv.Itoa(number)+suffix)
}

func (f *folderCatalog) newestListed(ctx context.Context, folder string) (highest int, newest segstore.Object, _ error) {
	otherNames := false
	for object, err := range f.root.Children(ctx, path.Join(folder, metadataFolder)) {
		if isMissing(err) {
			break
		} else if err != nil {
			return 0, newest, err
		}
		if parts := versionName.FindStringSubmatch(path.Base(object.Key)); parts == nil {
			otherNames = otherNames || strings.HasSuffix(object.Key, metadataSuffix)
		} else if number, _ := strconv.Atoi(parts[1]); number > highest {
			highest, newest = number, object
		}
	}
	switch {
	case highest > 0:
		return highest, newest, nil
	case otherNames:
		return 0, newest, table.Refuse("iceberg-catalog-owned",
			"%s has no vN.metadata.json, so a catalog keeps which of its metadata files is current: give that catalog's URL", f.root.Location(folder))
	}
	return 0, newest, table.ErrNotFound
}

// commit creates the next version's file. That it does not exist yet implies every requirement.
func (f *folderCatalog) commit(ctx context.Context, _ string, base *version, change metadata.Change) error {
	next, err := change.Apply(join(base.Location(), metadataFolder+"/"+path.Base(base.file)))
	if err != nil {
		return &rejection{table.Refuse("iceberg-metadata", "cannot update the table's metadata: %w", err)}
	}
	body, suffix, err := encodeMetadata(next)
	if err != nil {
		return &rejection{err}
	}
	// The name may be free only because a later commit has cleaned it away, or has spelled it otherwise.
	switch newest, _, err := f.newest(ctx, base.folderKey); {
	case err != nil:
		return &rejection{err}
	case newest != base.number:
		return table.ErrStale
	}
	_, err = f.root.Create(ctx, versionKey(base.folderKey, base.number+1, suffix), bytes.NewReader(body))
	switch {
	case errors.Is(err, segstore.ErrPrecondition):
		return table.ErrStale
	case errors.Is(err, segstore.ErrUnsupported), errors.Is(err, segstore.ErrInvalidKey):
		return &rejection{table.Refuse("iceberg-unsafe-commit", "cannot commit without a catalog: %w", err)}
	case err != nil:
		return err
	}
	f.tidy(context.WithoutCancel(ctx), base, next)
	return nil
}

// tidy follows a commit, which stands even if this fails.
func (f *folderCatalog) tidy(ctx context.Context, base *version, next *metadata.Metadata) {
	hint := path.Join(base.folderKey, versionHint)
	if isLocal(base.folder) {
		_ = f.root.Delete(ctx, checksumOf(hint))
	}
	_, err := f.root.Put(ctx, hint, strings.NewReader(strconv.Itoa(base.number+1)))
	if err != nil || !base.properties.GetBool("write.metadata.delete-after-commit.enabled", false) {
		return
	}
	logged := map[string]bool{}
	for entry := range next.PreviousFiles() {
		logged[entry.MetadataFile] = true
	}
	for entry := range base.PreviousFiles() {
		if key, inside := within(base.Location(), entry.MetadataFile); inside && !logged[entry.MetadataFile] {
			_ = deleteWithin(ctx, f.root, path.Join(base.folderKey, key))
		}
	}
}

func encodeMetadata(next *metadata.Metadata) (body []byte, suffix string, err error) {
	if body = next.Text(); !strings.EqualFold(next.Properties()["write.metadata.compression-codec"], "gzip") {
		return body, metadataSuffix, nil
	}
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err = zipper.Write(body)
	err = errors.Join(err, zipper.Close())
	return zipped.Bytes(), ".gz" + metadataSuffix, err
}
