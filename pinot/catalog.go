package pinot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// deletedFolder is where a controller moves the segments that it deletes.
const deletedFolder = "Deleted_Segments"

// StoreOptions configure a Catalog.
type StoreOptions struct {
	// TablesDir holds <raw table name>/table.json and schema.json. Without it, the segments describe each table.
	TablesDir string
	// AppendOnly is the user's word that no table is an upsert table. A purge needs it or TablesDir.
	AppendOnly bool
	// Workers bounds the segments that listings read at once. The default is the number of cores.
	Workers int
	// Memory bounds the bytes of unpacked segments that Describe and List keep for Purge. It is of use only where
	// all three run in one process.
	Memory int64
	// CacheDir, if set, keeps each segment's name, size, columns and time range between runs.
	CacheDir string
}

// Catalog is the tables of a deep store, whose segments lie at <raw table name>/<segment>.
//
// With a table config, a table's name ends in its type. Without one it is the folder's, which stands for both halves.
type Catalog struct {
	store   segstore.Store
	options StoreOptions
	readers *semaphore.Weighted
	budget  budget

	mu      sync.Mutex
	folders map[string]*folder
	configs map[string]parsedConfigs
}

type parsedConfigs struct {
	tableConfig, schema []byte
	halves              []*Config
}

// OpenStore does not touch the store.
func OpenStore(store segstore.Store, options StoreOptions) (*Catalog, error) {
	if options.TablesDir != "" {
		if _, err := os.ReadDir(options.TablesDir); err != nil {
			return nil, table.Refuse(RuleTableConfig, "the folder of table configs: %w", err)
		}
	}
	options.Workers = cmp.Or(max(options.Workers, 0), runtime.GOMAXPROCS(0))
	return &Catalog{
		store: store, options: options, readers: semaphore.NewWeighted(int64(options.Workers)),
		budget: budget{bytes: options.Memory, segments: maxHeldSegments}, folders: map[string]*folder{}, configs: map[string]parsedConfigs{},
	}, nil
}

// Close frees the segments that listings kept, and saves the metadata cache.
func (c *Catalog) Close() error {
	c.mu.Lock()
	folders := slices.Collect(maps.Values(c.folders))
	c.mu.Unlock()
	for _, folder := range folders {
		folder.releaseAll(context.Background())
		folder.saveCache()
	}
	return nil
}

// Sweep removes the unfinished writes that a crashed purge left in the store.
func (c *Catalog) Sweep(ctx context.Context) error {
	names, err := c.folderNames(ctx)
	for _, name := range names {
		// Nothing is ever written through a link that leaves the store.
		if _, sweepErr := c.store.Sweep(ctx, name); !errors.Is(sweepErr, segstore.ErrInvalidKey) {
			err = errors.Join(err, sweepErr)
		}
	}
	return err
}

// Tables names each folder of the store that has a table config, or without TablesDir every folder.
func (c *Catalog) Tables(ctx context.Context) ([]string, error) {
	folders, err := c.folderNames(ctx)
	if err != nil || c.options.TablesDir == "" {
		return folders, err
	}
	var names []string
	for _, raw := range folders {
		halves, err := c.loadConfigs(raw)
		if err != nil && !errors.Is(err, table.ErrNotFound) {
			return nil, err
		}
		for _, half := range halves {
			names = append(names, half.Name)
		}
	}
	return names, nil
}

func (c *Catalog) folderNames(ctx context.Context) (names []string, err error) {
	for child, err := range c.store.Children(ctx, "") {
		if errors.Is(err, segstore.ErrNotFound) {
			return nil, fmt.Errorf("%w: the store %s does not exist", table.ErrNotFound, c.store.Location(""))
		} else if err != nil {
			return nil, err
		}
		if (child.Folder || child.Link) && isTableFolder(child.Key) {
			names = append(names, child.Key)
		}
	}
	return names, nil
}

func isTableFolder(name string) bool {
	return name != "" && name[0] != '.' && !strings.ContainsAny(name, "/\x00") && name != deletedFolder && name != "lost+found"
}

// Resolve ignores case, as Pinot does. A table with no folder in the store is not found even if it has a config, so
// that a mistyped store is never reported as clean.
func (c *Catalog) Resolve(ctx context.Context, name string) ([]string, error) {
	folders, err := c.folderNames(ctx)
	if err != nil {
		return nil, err
	}
	raw, tableType := SplitName(name)
	if !slices.Contains(folders, raw) {
		alike := slices.DeleteFunc(slices.Clone(folders), func(folder string) bool { return !strings.EqualFold(folder, raw) })
		if len(alike) != 1 {
			return nil, fmt.Errorf("%w: %s has no folder %q; %s", table.ErrNotFound, c.store.Location(""), raw, offer(folders))
		}
		raw = alike[0]
	}
	if c.options.TablesDir == "" {
		return []string{joinName(raw, tableType)}, nil
	}
	halves, err := c.loadConfigs(raw)
	if err != nil {
		return nil, err
	}
	if tableType != "" {
		half, err := halfOf(halves, tableType)
		if err != nil {
			return nil, err
		}
		halves = []*Config{half}
	}
	names := make([]string, len(halves))
	for i, half := range halves {
		names[i] = half.Name
	}
	return names, nil
}

func offer(folders []string) string {
	if len(folders) == 0 {
		return "a store is the folder above the tables' folders"
	}
	return "it has " + table.Abridge(folders, ", ")
}

// Open touches neither the store nor the configs.
func (c *Catalog) Open(_ context.Context, name string) (table.Table, error) {
	raw, tableType := SplitName(name)
	if !isTableFolder(raw) || tableType == "" && c.options.TablesDir != "" {
		return nil, fmt.Errorf("%w: %q is not the full name of a table", table.ErrNotFound, name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.folders[raw] == nil {
		c.folders[raw] = &folder{catalog: c, name: raw}
	}
	return &storeTable{folder: c.folders[raw], tableType: tableType}, nil
}

// loadConfigs reads the files at each call, so that an edit counts at once, but parses them only if they changed.
func (c *Catalog) loadConfigs(raw string) ([]*Config, error) {
	dir := filepath.Join(c.options.TablesDir, raw)
	tableConfig, err := readConfigFile(filepath.Join(dir, "table.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: there is no %s", table.ErrNotFound, filepath.Join(dir, "table.json"))
	}
	schema, schemaErr := readConfigFile(filepath.Join(dir, "schema.json"))
	if err = cmp.Or(err, schemaErr); err != nil {
		return nil, table.Refuse(RuleTableConfig, "%w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if last, ok := c.configs[raw]; ok && bytes.Equal(last.tableConfig, tableConfig) && bytes.Equal(last.schema, schema) {
		return last.halves, nil
	}
	halves, err := ParseConfigs(tableConfig, schema)
	if err != nil {
		return nil, about(dir, err)
	}
	for _, half := range halves {
		// The folder of a table in a database is database.table, and its config may leave the database out.
		if half.RawName != raw && !strings.HasSuffix(raw, "."+half.RawName) {
			return nil, table.Refuse(RuleTableConfig, "%s holds the config of another table, %s", dir, half.RawName)
		}
		half.RawName, half.Name = raw, joinName(raw, half.Type)
	}
	c.configs[raw] = parsedConfigs{tableConfig, schema, halves}
	return halves, nil
}

func readConfigFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxConfigSize+1))
}
