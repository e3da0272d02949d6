package segstore

import (
	"crypto/rand"
	"fmt"
	"path"
	"strings"
)

// Our own short-lived files have names of this form. Listings hide them and Sweep removes them.
const (
	scratchPrefix = ".segpurge-"
	scratchSuffix = ".tmp"
)

func checkKey(key string) error {
	for element := range strings.SplitSeq(key, "/") {
		if element == "" || element == "." || element == ".." || strings.ContainsRune(element, 0) {
			return fmt.Errorf("%w: %q is not a path below the store's root", ErrInvalidKey, key)
		}
	}
	return nil
}

// checkFolder accepts the root, and a final slash.
func checkFolder(folder string) error {
	if folder == "" {
		return nil
	}
	return checkKey(strings.TrimSuffix(folder, "/"))
}

// folderPrefix is what the keys below a folder start with.
func folderPrefix(folder string) string {
	if folder == "" {
		return ""
	}
	return strings.TrimSuffix(folder, "/") + "/"
}

func scratchBeside(key string) string {
	return path.Join(path.Dir(key), scratchPrefix+rand.Text()+scratchSuffix)
}

func isScratch(key string) bool {
	name := path.Base(key)
	return strings.HasPrefix(name, scratchPrefix) && strings.HasSuffix(name, scratchSuffix)
}

// condition is what a write requires of the object. The zero value requires nothing.
type condition struct {
	absent  bool
	version string
}

// atVersion keeps an empty version from making a write unconditional.
func atVersion(key, version string) (condition, error) {
	if version == "" {
		return condition{}, fmt.Errorf("%s: no version was given: %w", key, ErrPrecondition)
	}
	return condition{version: version}, nil
}
