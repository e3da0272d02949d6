package segstore

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

// The SDK's transfer manager is not used: an upload's id must be journalled before its first part, and its completion
// must be watched for lost replies.

const (
	partsInFlight = 2
	// Parts double in size after each run of this many, so that S3's 10,000 parts hold any object.
	partsPerSize   = 1000
	cleanupTimeout = 30 * time.Second
)

// cleanupContext outlives a cancelled call for long enough to tidy up after it.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
}

// putParts uploads the first part and then the rest. The precondition is tested on completion.
func (b *bucket) putParts(ctx context.Context, input s3.PutObjectInput, first *bytes.Buffer, rest io.Reader) (object Object, err error) {
	create := s3.CreateMultipartUploadInput{
		Bucket: input.Bucket, Key: input.Key,
		ServerSideEncryption: input.ServerSideEncryption, SSEKMSKeyId: input.SSEKMSKeyId, BucketKeyEnabled: input.BucketKeyEnabled,
		StorageClass: input.StorageClass, Metadata: input.Metadata, Tagging: input.Tagging,
		ContentType: input.ContentType, ContentEncoding: input.ContentEncoding, ContentLanguage: input.ContentLanguage,
		ContentDisposition: input.ContentDisposition, CacheControl: input.CacheControl,
	}
	if b.client.Options().RequestChecksumCalculation != aws.RequestChecksumCalculationWhenRequired {
		create.ChecksumAlgorithm = types.ChecksumAlgorithmCrc32
	}
	upload, err := b.client.CreateMultipartUpload(ctx, &create)
	if err != nil {
		return Object{}, err
	}
	done := b.noteUpload(*input.Key, aws.ToString(upload.UploadId))
	defer func() {
		cleanup, cancel := cleanupContext(ctx)
		defer cancel()
		done(err == nil || b.abort(cleanup, input.Key, upload.UploadId) == nil)
	}()

	part := s3.UploadPartInput{Bucket: input.Bucket, Key: input.Key, UploadId: upload.UploadId, ChecksumAlgorithm: create.ChecksumAlgorithm}
	parts, size, err := b.sendParts(ctx, part, first, rest)
	if err != nil {
		return Object{}, err
	}
	var attempts commitAttempts
	reply, err := b.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: input.Bucket, Key: input.Key, UploadId: upload.UploadId, IfMatch: input.IfMatch, IfNoneMatch: input.IfNoneMatch,
		MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	}, attempts.watch)
	if err != nil {
		return Object{}, attempts.explain(err)
	}
	return Object{Size: size, Version: versionOf(reply.ETag), VersionID: versionID(reply.VersionId)}, nil
}

// sendParts reads each part while earlier ones are sent.
func (b *bucket) sendParts(ctx context.Context, template s3.UploadPartInput, data *bytes.Buffer, rest io.Reader) ([]types.CompletedPart, int64, error) {
	group, sending := errgroup.WithContext(ctx)
	group.SetLimit(partsInFlight)
	var (
		sent    []*types.CompletedPart
		size    int64
		readErr error
	)
	for data.Len() > 0 && sending.Err() == nil {
		part := &types.CompletedPart{PartNumber: aws.Int32(int32(len(sent) + 1))}
		sent, size = append(sent, part), size+int64(data.Len())
		input := template
		input.PartNumber, input.Body = part.PartNumber, bytes.NewReader(data.Bytes())
		group.Go(func() error {
			reply, err := b.client.UploadPart(sending, &input)
			if err == nil {
				part.ETag, part.ChecksumCRC32 = reply.ETag, reply.ChecksumCRC32
			}
			return err
		})
		partSize := b.options.PartSize << (len(sent) / partsPerSize)
		data = bytes.NewBuffer(make([]byte, 0, partSize+bytes.MinRead))
		if _, readErr = data.ReadFrom(io.LimitReader(rest, partSize)); readErr != nil {
			break
		}
	}
	if err := errors.Join(readErr, group.Wait(), ctx.Err()); err != nil {
		return nil, 0, err
	}
	parts := make([]types.CompletedPart, len(sent))
	for i, part := range sent {
		parts[i] = *part
	}
	return parts, size, nil
}

func (b *bucket) abort(ctx context.Context, path, uploadID *string) error {
	_, err := b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: b.name, Key: path, UploadId: uploadID})
	if statusOf(err) == http.StatusNotFound {
		return nil
	}
	return err
}
