package lake

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/segpurge/segpurge/segstore"
)

// RemoveEmptyPartitions removes every empty partition folder of a local table. An erasure ends with it, as an attempt
// that stopped between a partition's last file and its folder has left nothing else that names the folder.
func RemoveEmptyPartitions(store segstore.Reader) {
	root := store.Location("")
	if !filepath.IsAbs(root) {
		return
	}
	var folders []string
	_ = fs.WalkDir(os.DirFS(root), ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.Contains(key, "=") {
			folders = append(folders, key)
		}
		return nil // The erasure has just listed these folders, and one that has gone since is no fault.
	})
	for _, key := range slices.Backward(folders) {
		_ = syscall.Rmdir(filepath.Join(root, key)) // One that holds anything stays.
	}
}
