package segstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

func (b *bucket) Create(ctx context.Context, key string, body io.Reader) (Object, error) {
	return b.write(ctx, key, s3.PutObjectInput{IfNoneMatch: aws.String("*")}, body)
}

func (b *bucket) Put(ctx context.Context, key string, body io.Reader) (Object, error) {
	return b.write(ctx, key, s3.PutObjectInput{}, body)
}

func (b *bucket) Replace(ctx context.Context, key, version string, body io.Reader) (Object, error) {
	head, err := b.headAt(ctx, key, version)
	if err != nil {
		return Object{}, err
	}
	input := inheriting(head)
	input.IfMatch = etagOf(version)
	if input.Tagging, err = b.tags(ctx, key); err != nil {
		return Object{}, err
	}
	return b.write(ctx, key, input, body)
}

// headAt describes an object that must be at a version.
func (b *bucket) headAt(ctx context.Context, key, version string) (*s3.HeadObjectOutput, error) {
	if _, err := atVersion(key, version); err != nil {
		return nil, err
	}
	head, err := b.head(ctx, key)
	if errors.Is(err, ErrNotFound) || err == nil && versionOf(head.ETag) != version {
		return nil, b.explain(key, ErrPrecondition)
	}
	return head, err
}

// inheriting gives the settings that a replacement takes from the old object.
func inheriting(old *s3.HeadObjectOutput) s3.PutObjectInput {
	return s3.PutObjectInput{
		ServerSideEncryption: old.ServerSideEncryption, SSEKMSKeyId: old.SSEKMSKeyId, BucketKeyEnabled: old.BucketKeyEnabled,
		StorageClass: old.StorageClass, Metadata: old.Metadata,
		ContentType: old.ContentType, ContentEncoding: old.ContentEncoding, ContentLanguage: old.ContentLanguage,
		ContentDisposition: old.ContentDisposition, CacheControl: old.CacheControl,
	}
}

func (b *bucket) tags(ctx context.Context, key string) (*string, error) {
	reply, err := b.client.GetObjectTagging(ctx, &s3.GetObjectTaggingInput{Bucket: b.name, Key: b.path(key)})
	switch {
	case statusOf(err) == http.StatusNotImplemented:
		return nil, nil // The endpoint has no tags.
	case statusOf(err) == http.StatusNotFound:
		return nil, b.explain(key, ErrPrecondition)
	case err != nil:
		return nil, b.explain(key, fmt.Errorf("read the tags in order to keep them (s3:GetObjectTagging): %w", err))
	case len(reply.TagSet) == 0:
		return nil, nil
	}
	tags := url.Values{}
	for _, tag := range reply.TagSet {
		tags.Add(aws.ToString(tag.Key), aws.ToString(tag.Value))
	}
	return aws.String(strings.ReplaceAll(tags.Encode(), "+", "%20")), nil
}

// write uploads a body with the input's settings and precondition: in one request if it fits in a part.
func (b *bucket) write(ctx context.Context, key string, input s3.PutObjectInput, body io.Reader) (Object, error) {
	if err := checkKey(key); err != nil {
		return Object{}, err
	}
	input.Bucket, input.Key = b.name, b.path(key)
	var first bytes.Buffer
	_, err := io.CopyN(&first, body, b.options.PartSize)
	if err != nil && err != io.EOF { //nolint:errorlint // A failure that wraps io.EOF is not the body's end.
		return Object{}, b.explain(key, err)
	}
	multipart := err == nil
	if input.IfMatch != nil || input.IfNoneMatch != nil {
		if err := b.trust(ctx, guard{multipart: multipart, absent: input.IfNoneMatch != nil}, input); err != nil {
			return Object{}, err
		}
	}
	var object Object
	if multipart {
		object, err = b.putParts(ctx, input, &first, body)
	} else {
		object, err = b.putWhole(ctx, input, first.Bytes())
	}
	if err != nil {
		return Object{}, b.explain(key, err)
	}
	object.Key, object.Modified = key, time.Now()
	return object, nil
}

func (b *bucket) putWhole(ctx context.Context, input s3.PutObjectInput, data []byte) (Object, error) {
	input.Body = bytes.NewReader(data)
	var attempts commitAttempts
	reply, err := b.client.PutObject(ctx, &input, attempts.watch)
	if err != nil {
		return Object{}, attempts.explain(err)
	}
	return Object{Size: int64(len(data)), Version: versionOf(reply.ETag), VersionID: versionID(reply.VersionId)}, nil
}

func (b *bucket) DeleteIfUnchanged(ctx context.Context, key, version string) error {
	head, err := b.headAt(ctx, key, version)
	if err != nil {
		return err
	}
	like := inheriting(head)
	like.Key = b.path(key)
	if err := b.trust(ctx, guard{delete: true}, like); err != nil {
		return err
	}
	var attempts commitAttempts
	_, err = b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.name, Key: b.path(key), IfMatch: etagOf(version)}, attempts.watch)
	return b.explain(key, attempts.explain(err))
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.name, Key: b.path(key)})
	if codeOf(err) == "NoSuchKey" {
		return nil
	}
	return b.explain(key, err)
}

// commitAttempts watches the SDK's retries of a request that changes an object. If the reply to one attempt is lost,
// the next fails its precondition against our own write, and that must not be reported as "nothing changed".
type commitAttempts struct {
	aws.Retryer
	uncertain bool
}

func (c *commitAttempts) watch(options *s3.Options) {
	// S3 answers so while another conditional write to the key is in flight.
	c.Retryer = retry.AddWithErrorCodes(options.Retryer, "ConditionalRequestConflict")
	options.Retryer = c
}

// RetryDelay is called before each further attempt, with the error of the last.
func (c *commitAttempts) RetryDelay(attempt int, err error) (time.Duration, error) {
	if code := codeOf(err); code != "SlowDown" && code != "ConditionalRequestConflict" {
		c.uncertain = true
	}
	return c.Retryer.RetryDelay(attempt, err)
}

func (c *commitAttempts) explain(err error) error {
	refused := statusOf(err) == http.StatusPreconditionFailed || codeOf(err) == "NoSuchKey"
	switch {
	case refused && c.uncertain:
		return errors.New("a reply was lost and the object has changed since, perhaps by this write")
	case refused:
		return ErrPrecondition
	}
	return err
}
