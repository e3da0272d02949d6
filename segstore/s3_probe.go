package segstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// guard is one precondition on one kind of request. Endpoints honour some and silently ignore others.
type guard struct {
	delete, multipart, absent bool
}

func (g guard) String() string {
	header, request := "If-Match", "PutObject"
	if g.absent {
		header = "If-None-Match"
	}
	if g.delete {
		request = "DeleteObject"
	} else if g.multipart {
		request = "CompleteMultipartUpload"
	}
	return header + " on " + request
}

// probes remembers which guards the endpoint honours.
type probes struct {
	mu       sync.Mutex
	honoured map[guard]bool
}

// trust returns ErrUnsupported unless the endpoint has been seen to honour the guard. like is the write to come.
func (b *bucket) trust(ctx context.Context, g guard, like s3.PutObjectInput) error {
	b.probes.mu.Lock()
	defer b.probes.mu.Unlock()
	honoured, known := b.probes.honoured[g]
	if !known {
		var err error
		if honoured, err = b.probe(ctx, g, like); err != nil {
			return b.explain(b.key(like.Key), fmt.Errorf("check that the endpoint honours %s: %w", g, err))
		}
		if b.probes.honoured == nil {
			b.probes.honoured = map[guard]bool{}
		}
		b.probes.honoured[g] = honoured
	}
	if !honoured {
		return b.explain(b.key(like.Key), fmt.Errorf("the endpoint ignores %s, so another writer's change could be lost: %w", g, ErrUnsupported))
	}
	return nil
}

// probe makes a scratch object and tries to change it under a false precondition. The object lies beside the real one
// and is encrypted like it, so that a bucket policy which allows the one allows the other.
func (b *bucket) probe(ctx context.Context, g guard, like s3.PutObjectInput) (bool, error) {
	input := s3.PutObjectInput{
		Bucket: b.name, Key: b.path(scratchBeside(b.key(like.Key))),
		ServerSideEncryption: like.ServerSideEncryption, SSEKMSKeyId: like.SSEKMSKeyId, BucketKeyEnabled: like.BucketKeyEnabled,
	}
	original, err := b.putWhole(ctx, input, []byte("original"))
	if err != nil {
		return false, err
	}
	defer b.discard(ctx, input.Key, original.VersionID)

	if g.absent {
		input.IfNoneMatch = aws.String("*")
	} else {
		input.IfMatch = etagOf(strings.Repeat("0", 32))
	}
	var written Object
	switch {
	case g.delete:
		_, err = b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.name, Key: input.Key, IfMatch: input.IfMatch})
	case g.multipart:
		written, err = b.putParts(ctx, input, bytes.NewBufferString("changed"), http.NoBody)
	default:
		written, err = b.putWhole(ctx, input, []byte("changed"))
	}
	if written.VersionID != "" {
		defer b.discard(ctx, input.Key, written.VersionID)
	}
	if err == nil || statusOf(err) == http.StatusNotImplemented {
		return false, nil
	}
	if !errors.Is(err, ErrPrecondition) && statusOf(err) != http.StatusPreconditionFailed {
		return false, err
	}
	now, err := b.Stat(ctx, b.key(input.Key))
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return now.Version == original.Version, err
}

// discard removes a scratch object, for good where that is allowed. If it fails, a sweep takes the object.
func (b *bucket) discard(ctx context.Context, path *string, versionID string) {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	if versionID != "" {
		if _, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.name, Key: path, VersionId: &versionID}); err == nil {
			return
		}
	}
	_, _ = b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.name, Key: path})
}
