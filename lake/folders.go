package lake

import (
	"path"
	"path/filepath"
	"syscall"

	"github.com/segpurge/segpurge/segstore"
)

// RemoveEmptyFolders removes the local folders that deleting the keys has emptied, up to the store's root. A
// partition's folder spells out its value. A folder that holds anything, or that is a link, stays.
func RemoveEmptyFolders(store segstore.Reader, keys ...string) {
	if !filepath.IsAbs(store.Location("")) {
		return
	}
	for _, key := range keys {
		folder := path.Dir(key)
		for folder != "." && filepath.IsLocal(folder) && syscall.Rmdir(store.Location(folder)) == nil {
			folder = path.Dir(folder)
		}
	}
}
