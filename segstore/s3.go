package segstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
)

// replyTimeout bounds the wait for a reply to begin, which the SDK leaves open.
const replyTimeout = 2 * time.Minute

// bucket is a store on an S3 prefix. An object's version is its ETag.
type bucket struct {
	client *s3.Client
	name   *string
	// prefix is empty or ends in a slash.
	prefix  string
	options Options
	journal *folder
	probes  probes
}

func openBucket(ctx context.Context, name, prefix string, options Options) (Store, error) {
	patient := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = replyTimeout })
	load := []func(*config.LoadOptions) error{config.WithRegion(options.Region), config.WithHTTPClient(patient), config.WithLogger(logging.Nop{})}
	if options.AccessKey != "" || options.SecretKey != "" {
		keys := credentials.NewStaticCredentialsProvider(options.AccessKey, options.SecretKey, options.SessionToken)
		load = append(load, config.WithCredentialsProvider(keys))
	}
	settings, err := config.LoadDefaultConfig(ctx, load...)
	if err != nil {
		return nil, fmt.Errorf("read the AWS settings: %w", err)
	}
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		o.Region = cmp.Or(o.Region, "us-east-1")
		if options.Endpoint != "" {
			o.BaseEndpoint = &options.Endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil
	})
	options.PartSize = cmp.Or(options.PartSize, DefaultPartSize)
	options.AbandonedAfter = cmp.Or(options.AbandonedAfter, DefaultAbandonedAfter)
	journal := &folder{root: cmp.Or(options.JournalDir, defaultJournalDir())}
	return &bucket{client: client, name: &name, prefix: folderPrefix(prefix), options: options, journal: journal}, nil
}

func defaultJournalDir() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return filepath.Join(cache, "segpurge", "uploads")
}

func (b *bucket) Location(key string) string {
	return strings.TrimSuffix("s3://"+*b.name+"/"+b.prefix+key, "/")
}

func (b *bucket) path(key string) *string { return aws.String(b.prefix + key) }

func (b *bucket) key(path *string) string { return strings.TrimPrefix(aws.ToString(path), b.prefix) }

func statusOf(err error) int {
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return reply.HTTPStatusCode()
	}
	return 0
}

func codeOf(err error) string {
	if reply, ok := errors.AsType[smithy.APIError](err); ok {
		return reply.ErrorCode()
	}
	return ""
}

// explain names the object, and gives an error its class.
func (b *bucket) explain(key string, err error) error {
	switch {
	case err == nil:
		return nil
	case codeOf(err) == "NoSuchBucket":
		err = fmt.Errorf("no such bucket: %w", ErrNotFound)
	case statusOf(err) == http.StatusNotFound && codeOf(err) != "NoSuchUpload":
		err = ErrNotFound
	case statusOf(err) == http.StatusPreconditionFailed:
		err = ErrPrecondition
	case statusOf(err) == http.StatusMovedPermanently:
		err = fmt.Errorf("the bucket is in another region, which AWS_REGION must name: %w", err)
	}
	return fmt.Errorf("%s: %w", b.Location(key), err)
}

// versionOf drops an ETag's quotes, which some endpoints send in one reply and not in another.
func versionOf(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

func etagOf(version string) *string { return aws.String(`"` + version + `"`) }

// versionID is empty for "null", which is also what some endpoints report without versioning.
func versionID(id *string) string {
	if aws.ToString(id) == "null" {
		return ""
	}
	return aws.ToString(id)
}

func (b *bucket) head(ctx context.Context, key string) (*s3.HeadObjectOutput, error) {
	if err := checkKey(key); err != nil {
		return nil, err
	}
	head, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.name, Key: b.path(key)})
	return head, b.explain(key, err)
}

func (b *bucket) Stat(ctx context.Context, key string) (Object, error) {
	head, err := b.head(ctx, key)
	if err != nil {
		return Object{}, err
	}
	return Object{
		Key: key, Size: aws.ToInt64(head.ContentLength), Version: versionOf(head.ETag),
		Modified: aws.ToTime(head.LastModified), VersionID: versionID(head.VersionId),
	}, nil
}

func (b *bucket) Get(ctx context.Context, key string) (io.ReadCloser, Object, error) {
	if err := checkKey(key); err != nil {
		return nil, Object{}, err
	}
	reply, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: b.name, Key: b.path(key)})
	if err != nil {
		return nil, Object{}, b.explain(key, err)
	}
	return reply.Body, Object{
		Key: key, Size: aws.ToInt64(reply.ContentLength), Version: versionOf(reply.ETag),
		Modified: aws.ToTime(reply.LastModified), VersionID: versionID(reply.VersionId),
	}, nil
}

func (b *bucket) Open(ctx context.Context, key string) (File, error) {
	object, err := b.Stat(ctx, key)
	if err != nil {
		return nil, err
	}
	return &remoteFile{ctx: ctx, bucket: b, object: object}, nil
}

type remoteFile struct {
	ctx    context.Context
	bucket *bucket
	object Object
}

func (r *remoteFile) Object() Object { return r.object }

func (r *remoteFile) Close() error { return nil }

func (r *remoteFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, r.bucket.explain(r.object.Key, errors.New("negative offset"))
	}
	n := int(max(min(int64(len(p)), r.object.Size-offset), 0))
	if n > 0 {
		if err := r.readRange(p[:n], offset); err != nil {
			return 0, r.bucket.explain(r.object.Key, err)
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (r *remoteFile) readRange(p []byte, offset int64) error {
	reply, err := r.bucket.client.GetObject(r.ctx, &s3.GetObjectInput{
		Bucket: r.bucket.name, Key: r.bucket.path(r.object.Key), IfMatch: etagOf(r.object.Version),
		Range: aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1)),
	})
	if status := statusOf(err); status == http.StatusNotFound || status == http.StatusRequestedRangeNotSatisfiable {
		return ErrPrecondition
	} else if err != nil {
		return err
	}
	defer reply.Body.Close()
	if versionOf(reply.ETag) != r.object.Version {
		return ErrPrecondition
	}
	if got := aws.ToInt64(reply.ContentLength); got != int64(len(p)) {
		return fmt.Errorf("asked for a range of %d bytes and got %d", len(p), got)
	}
	_, err = io.ReadFull(reply.Body, p)
	return err
}

func (b *bucket) List(ctx context.Context, folder string) iter.Seq2[Object, error] {
	return withoutScratch(b.list(ctx, folder, "", nil))
}

func (b *bucket) Children(ctx context.Context, folder string) iter.Seq2[Object, error] {
	return withoutScratch(b.list(ctx, folder, "", aws.String("/")))
}
