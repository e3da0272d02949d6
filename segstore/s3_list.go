package segstore

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// The SDK's paginators end quietly on such a page, which would pass a partial listing off as whole.
var errStuck = errors.New("the endpoint cut a listing short and did not say where to go on")

func (b *bucket) pageSize() *int32 {
	if b.options.PageSize <= 0 {
		return nil
	}
	return &b.options.PageSize
}

// list yields the objects below a folder whose keys go on with start.
func (b *bucket) list(ctx context.Context, folder, start string, delimiter *string) iter.Seq2[Object, error] {
	return sequence(func(emit func(Object) error) error {
		if err := checkFolder(folder); err != nil {
			return err
		}
		input := s3.ListObjectsV2Input{Bucket: b.name, Prefix: b.path(folderPrefix(folder) + start), Delimiter: delimiter, MaxKeys: b.pageSize()}
		for {
			page, err := b.client.ListObjectsV2(ctx, &input)
			if err != nil {
				return b.explain(folder, err)
			}
			for _, object := range b.objectsOf(page) {
				if err := emit(object); err != nil {
					return err
				}
			}
			if !aws.ToBool(page.IsTruncated) {
				return nil
			}
			if next := aws.ToString(page.NextContinuationToken); next == "" || next == aws.ToString(input.ContinuationToken) {
				return b.explain(folder, errStuck)
			}
			input.ContinuationToken = page.NextContinuationToken
		}
	})
}

func (b *bucket) objectsOf(page *s3.ListObjectsV2Output) []Object {
	objects := make([]Object, 0, len(page.Contents)+len(page.CommonPrefixes))
	for _, item := range page.Contents {
		if !isFolderMarker(item.Key, item.Size) {
			objects = append(objects, Object{
				Key: b.key(item.Key), Size: aws.ToInt64(item.Size), Version: versionOf(item.ETag), Modified: aws.ToTime(item.LastModified),
			})
		}
	}
	for _, item := range page.CommonPrefixes {
		objects = append(objects, Object{Key: b.key(item.Prefix), Folder: true})
	}
	slices.SortFunc(objects, func(x, y Object) int { return strings.Compare(x.Key, y.Key) })
	for i := range objects {
		if objects[i].Folder {
			objects[i].Key = strings.TrimSuffix(objects[i].Key, "/")
		}
	}
	return objects
}

// isFolderMarker knows the empty objects with which Pinot, Hadoop and the AWS console stand in for folders.
func isFolderMarker(path *string, size *int64) bool {
	return aws.ToInt64(size) == 0 && strings.HasSuffix(aws.ToString(path), "/")
}

func (b *bucket) OldVersions(ctx context.Context, folder string) iter.Seq2[Object, error] {
	return withoutScratch(sequence(func(emit func(Object) error) error {
		if err := checkFolder(folder); err != nil {
			return err
		}
		input := s3.ListObjectVersionsInput{Bucket: b.name, Prefix: b.path(folderPrefix(folder)), MaxKeys: b.pageSize()}
		for {
			page, err := b.client.ListObjectVersions(ctx, &input)
			if statusOf(err) == http.StatusNotImplemented {
				return nil // The endpoint has no versioning.
			} else if err != nil {
				return b.explain(folder, err)
			}
			if err := b.emitOld(page, emit); err != nil || !aws.ToBool(page.IsTruncated) {
				return err
			}
			if !advance(&input.KeyMarker, &input.VersionIdMarker, page.NextKeyMarker, page.NextVersionIdMarker) {
				return b.explain(folder, errStuck)
			}
		}
	}))
}

func (b *bucket) emitOld(page *s3.ListObjectVersionsOutput, emit func(Object) error) error {
	for _, item := range page.Versions {
		if aws.ToBool(item.IsLatest) || isFolderMarker(item.Key, item.Size) {
			continue
		}
		err := emit(Object{
			Key: b.key(item.Key), Size: aws.ToInt64(item.Size), Version: versionOf(item.ETag),
			Modified: aws.ToTime(item.LastModified), VersionID: aws.ToString(item.VersionId),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// advance moves a two-part marker to the next page, and reports whether that is progress.
func advance(key, id **string, nextKey, nextID *string) bool {
	moved := aws.ToString(*key) != aws.ToString(nextKey) || aws.ToString(*id) != aws.ToString(nextID)
	*key, *id = nextKey, nextID
	return moved && aws.ToString(nextKey)+aws.ToString(nextID) != ""
}
