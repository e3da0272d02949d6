// Package segstore is an object store on a folder or an S3 prefix, whose writes can be made conditional.
//
// A key is a slash-separated path below the store's root, with no empty, "." or ".." element. An object is wholly old
// or wholly new. A Store is safe for concurrent use, also by several processes, and needs no closing.
//
//	body, object, err := store.Get(ctx, "spans/spans_0")
//	...
//	_, err = store.Replace(ctx, object.Key, object.Version, rewritten)
//	if errors.Is(err, segstore.ErrPrecondition) { /* another writer came first */ }
package segstore

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"time"
)

var (
	// ErrNotFound means that the object, or the store itself, does not exist.
	ErrNotFound = fs.ErrNotExist
	// ErrPrecondition means that the object was not as the call required, and that the call changed nothing.
	ErrPrecondition = errors.New("the object is not at the expected version")
	// ErrInvalidKey means that a key or location is malformed, or leads outside the store.
	ErrInvalidKey = errors.New("invalid key")
	// ErrTooLarge means that an object is past the limit that its reader set.
	ErrTooLarge = errors.New("too large")
	// ErrUnsupported means that the store cannot make the write safely, and changed nothing: the endpoint ignores the
	// precondition, or the object is a symbolic link.
	ErrUnsupported = errors.New("the store cannot do this safely")
)

// Object describes one stored file.
type Object struct {
	Key  string
	Size int64
	// Version changes whenever the content does.
	Version  string
	Modified time.Time
	// VersionID is set by Stat, Get and writes on a versioned bucket, where this content outlives a replace or delete.
	VersionID string
	// Folder marks a subfolder in a listing by Children. Only Key is set with it.
	Folder bool
	// Link marks a symbolic link in a listing. It can be read if it stays inside the store, and never written.
	Link bool
	// HardLinks counts the file's other names, under which this content outlives a replace or delete.
	HardLinks int
}

// File reads ranges of one version of an object. ReadAt is safe for concurrent use. It never mixes two versions: once
// the object has changed, it gives either the old bytes or ErrPrecondition.
type File interface {
	io.ReaderAt
	io.Closer
	Object() Object
}

// Reader is the half of a store that cannot change it.
type Reader interface {
	// Location gives a key's absolute path or s3:// URL, unescaped. The empty key gives the root's.
	Location(key string) string
	// List yields every object below a folder ("" is the root) in key order, fetching a page at a time. A folder that
	// does not exist is empty, but a missing root folder or bucket is ErrNotFound. An error ends the sequence.
	List(ctx context.Context, folder string) iter.Seq2[Object, error]
	// Children is List for one level: it yields subfolders instead of what they hold.
	Children(ctx context.Context, folder string) iter.Seq2[Object, error]
	// OldVersions yields what a versioned bucket keeps of replaced and deleted objects below a folder.
	OldVersions(ctx context.Context, folder string) iter.Seq2[Object, error]
	// Stat describes an object.
	Stat(ctx context.Context, key string) (Object, error)
	// Get streams an object, and describes the version that it streams.
	Get(ctx context.Context, key string) (io.ReadCloser, Object, error)
	// Open prepares ranged reads, which all run under ctx. On S3 each is one request.
	Open(ctx context.Context, key string) (File, error)
}

// Writer is the half of a store that changes it.
//
// A write takes effect only after its body has returned io.EOF, so a body that fails changes nothing. After
// ErrPrecondition, ErrInvalidKey or ErrUnsupported nothing has changed. After any other error the write may have.
type Writer interface {
	// Create writes an object, or returns ErrPrecondition if the key is taken.
	Create(ctx context.Context, key string, body io.Reader) (Object, error)
	// Replace writes over an object, or returns ErrPrecondition if it is gone or at another version. It keeps a
	// file's permissions, and an S3 object's encryption, storage class, metadata and tags.
	Replace(ctx context.Context, key, version string, body io.Reader) (Object, error)
	// Put writes an object whether or not it exists.
	Put(ctx context.Context, key string, body io.Reader) (Object, error)
	// DeleteIfUnchanged removes an object, or returns ErrPrecondition if it is gone or at another version.
	DeleteIfUnchanged(ctx context.Context, key, version string) error
	// Delete removes an object. It is no error if there is none.
	Delete(ctx context.Context, key string) error
	// Sweep removes the unfinished writes that crashed processes left below a folder, which no listing shows. It
	// returns the locations of those that it left because their writer may be alive.
	Sweep(ctx context.Context, folder string) (left []string, err error)
}

// Store is both halves.
type Store interface {
	Reader
	Writer
}

// ReadOnly hides a store's write half, even from a type assertion.
func ReadOnly(store Reader) Reader { return struct{ Reader }{store} }
