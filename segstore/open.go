package segstore

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// Options tune an S3 store. With the zero value everything comes from the standard AWS environment.
type Options struct {
	// Endpoint overrides AWS_ENDPOINT_URL. A custom endpoint is addressed in path style.
	Endpoint string
	// Region overrides the environment's. With neither, it is us-east-1.
	Region string
	// AccessKey, SecretKey and SessionToken override the environment's credentials.
	AccessKey, SecretKey, SessionToken string
	// PartSize is the size above which an upload is multipart. The default is DefaultPartSize, and S3's least is 5 MiB.
	PartSize int64
	// PageSize bounds the keys in one page of a listing. The default is the endpoint's.
	PageSize int32
	// JournalDir is a local folder in which multipart uploads are noted while they run, so that Sweep can abort those
	// of a crashed process at once. The default is in the user's cache folder.
	JournalDir string
	// AbandonedAfter is how long any other multipart upload must be idle before Sweep aborts it. The default is
	// DefaultAbandonedAfter.
	AbandonedAfter time.Duration
	// Wrap, if set, is put around every store that is opened, folders too, so as to watch or break its calls.
	Wrap func(Store) Store
}

// The defaults of Options.
const (
	DefaultPartSize       = 16 << 20
	DefaultAbandonedAfter = 24 * time.Hour
)

// Open returns the store at a path, a file: URL or s3://bucket/prefix (also s3a:// and s3n://). It touches neither disk
// nor network. A root folder is made by the first write.
func Open(ctx context.Context, location string, options Options) (Store, error) {
	bucket, name, err := parseLocation(location)
	if err != nil {
		return nil, err
	}
	return open(ctx, bucket, name, options)
}

func open(ctx context.Context, bucket, name string, options Options) (store Store, err error) {
	if store = (&folder{root: name}); bucket != "" {
		store, err = openBucket(ctx, bucket, name, options)
	}
	if err == nil && options.Wrap != nil {
		store = options.Wrap(store)
	}
	return store, err
}

// OpenParent takes the location of one object, and returns the store that directly holds it and its key there. A local
// path's symbolic links are followed first, so it is only for locations that the operator chose.
func OpenParent(ctx context.Context, location string, options Options) (Store, string, error) {
	bucket, name, err := parseLocation(location)
	if err != nil {
		return nil, "", err
	}
	if bucket == "" {
		if target, err := filepath.EvalSymlinks(name); err == nil {
			name = target
		}
		store, err := open(ctx, "", filepath.Dir(name), options)
		return store, filepath.Base(name), err
	}
	prefix, key := path.Split(name)
	if err := checkKey(key); err != nil {
		return nil, "", err
	}
	store, err := open(ctx, bucket, strings.TrimSuffix(prefix, "/"), options)
	return store, key, err
}

// Key is the inverse of Reader.Location: it gives the key of a path or URL, or ErrInvalidKey if that is not in the store.
func Key(store Reader, location string) (string, error) {
	bucket, name, err := parseLocation(location)
	if err != nil {
		return "", err
	}
	if bucket != "" {
		name = "s3://" + bucket + "/" + name
	}
	root := store.Location("")
	key, inside := strings.CutPrefix(name, strings.TrimSuffix(root, "/")+"/")
	if !inside {
		return "", fmt.Errorf("%w: %s is not inside %s", ErrInvalidKey, name, root)
	}
	return key, checkKey(key)
}

// ReadAll returns an object's bytes, or ErrTooLarge if it has more than limit.
func ReadAll(ctx context.Context, store Reader, key string, limit int64) ([]byte, Object, error) {
	body, object, err := store.Get(ctx, key)
	if err != nil {
		return nil, Object{}, err
	}
	defer body.Close()
	if object.Size > limit {
		return nil, Object{}, fmt.Errorf("%w: %s has %d bytes, and the limit is %d", ErrTooLarge, store.Location(key), object.Size, limit)
	}
	data := make([]byte, object.Size)
	if _, err := io.ReadFull(body, data); err != nil {
		return nil, Object{}, fmt.Errorf("read %s: %w", store.Location(key), err)
	}
	return data, object, nil
}

// parseLocation gives a bucket and a name in it, or no bucket and an absolute path.
func parseLocation(location string) (bucket, name string, err error) {
	scheme, rest, isURL := strings.Cut(location, "://")
	switch scheme = strings.ToLower(scheme); {
	case location == "":
		return "", "", fmt.Errorf("%w: the location is empty", ErrInvalidKey)
	case strings.HasPrefix(location, "file:/"):
		parsed, err := url.Parse(location)
		if err != nil || parsed.Host != "" && parsed.Host != "localhost" || strings.ContainsAny(location, "?#") {
			return "", "", fmt.Errorf("%w: %s is not of the form file:///path", ErrInvalidKey, location)
		}
		return "", filepath.Clean(parsed.Path), nil
	case !isURL:
		name, err = filepath.Abs(location)
		return "", name, err
	case scheme != "s3" && scheme != "s3a" && scheme != "s3n":
		return "", "", fmt.Errorf("%w: %s:// is not supported: give a folder or s3://bucket/prefix", ErrInvalidKey, scheme)
	}
	bucket, name, _ = strings.Cut(rest, "/")
	if bucket == "" || strings.ContainsAny(bucket, "@:") {
		// The location is not echoed, as it may hold a secret.
		return "", "", fmt.Errorf("%w: an S3 location has the form s3://bucket/prefix", ErrInvalidKey)
	}
	name = strings.TrimRight(name, "/")
	return bucket, name, checkFolder(name)
}
