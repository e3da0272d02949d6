package segstore

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// S3 does not say who owns a multipart upload, or whether they are alive. So each of ours is noted in a local scratch
// file, which is locked while the upload runs. Any other upload is judged by how long it has been idle.

const (
	journalFormat = 1
	maxNoteSize   = 64 << 10
	// A probe takes a few requests, so its object is litter after this long.
	probeLifetime = 10 * time.Minute
)

type uploadNote struct {
	Format   int    `json:"format"`
	Path     string `json:"path"`
	UploadID string `json:"uploadId"`
}

// journalFolder keeps one bucket's notes apart from another's.
func (b *bucket) journalFolder() string {
	sum := sha256.Sum256([]byte(aws.ToString(b.client.Options().BaseEndpoint) + "\x00" + *b.name))
	return fmt.Sprintf("%x", sum[:12])
}

// noteUpload journals an upload until done is called; the note stays unless the upload has ended. Where no note can be
// written the upload goes ahead, and Sweep treats it like anyone else's.
func (b *bucket) noteUpload(path, uploadID string) (done func(ended bool)) {
	done = func(bool) {}
	dir := b.journal.Location(b.journalFolder())
	if os.MkdirAll(dir, 0o700) != nil {
		return done
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return done
	}
	file, name, err := createScratch(root, "upload")
	if err != nil {
		root.Close()
		return done
	}
	_ = json.NewEncoder(file).Encode(uploadNote{Format: journalFormat, Path: path, UploadID: uploadID})
	return func(ended bool) {
		if ended {
			_ = root.Remove(name)
		}
		file.Close()
		root.Close()
	}
}

func (b *bucket) Sweep(ctx context.Context, folder string) ([]string, error) {
	if err := checkFolder(folder); err != nil {
		return nil, err
	}
	_, err := b.journal.sweep(ctx, b.journalFolder(), func(file *os.File) error {
		var note uploadNote
		if json.NewDecoder(io.LimitReader(file, maxNoteSize)).Decode(&note) == nil && note.Format == journalFormat {
			return b.abort(ctx, &note.Path, &note.UploadID)
		}
		return nil // The crash came before the note was whole, and so before the first part.
	})
	if err != nil {
		return nil, err
	}
	// A probe holds no rows, so one in a subfolder is not worth a listing of every object.
	for object, err := range b.list(ctx, folder, scratchPrefix, nil) {
		if err != nil {
			return nil, err
		}
		if isScratch(object.Key) && time.Since(object.Modified) > min(probeLifetime, b.options.AbandonedAfter) {
			b.discard(ctx, b.path(object.Key), "")
		}
	}
	left, err := b.sweepUploads(ctx, folder)
	return left, b.explain(folder, err)
}

func (b *bucket) sweepUploads(ctx context.Context, folder string) (left []string, err error) {
	input := s3.ListMultipartUploadsInput{Bucket: b.name, Prefix: b.path(folderPrefix(folder)), MaxUploads: b.pageSize()}
	for {
		page, err := b.client.ListMultipartUploads(ctx, &input)
		if codeOf(err) == "NoSuchUpload" { // Some endpoints say so for an empty list.
			return left, nil
		} else if err != nil {
			return nil, err
		}
		for _, upload := range page.Uploads {
			gone, err := b.abortIfAbandoned(ctx, upload)
			if err != nil {
				return nil, err
			}
			if key := b.key(upload.Key); !gone && !isScratch(key) {
				left = append(left, b.Location(key)+"?uploadId="+aws.ToString(upload.UploadId))
			}
		}
		if !aws.ToBool(page.IsTruncated) {
			return left, nil
		}
		if !advance(&input.KeyMarker, &input.UploadIdMarker, page.NextKeyMarker, page.NextUploadIdMarker) {
			return nil, errStuck
		}
	}
}

func (b *bucket) abortIfAbandoned(ctx context.Context, upload types.MultipartUpload) (gone bool, err error) {
	active := aws.ToTime(upload.Initiated)
	pages := s3.NewListPartsPaginator(b.client, &s3.ListPartsInput{Bucket: b.name, Key: upload.Key, UploadId: upload.UploadId})
	for pages.HasMorePages() && time.Since(active) > b.options.AbandonedAfter {
		page, err := pages.NextPage(ctx)
		if statusOf(err) == http.StatusNotFound {
			return true, nil
		} else if err != nil {
			return false, err
		}
		for _, part := range page.Parts {
			if sent := aws.ToTime(part.LastModified); sent.After(active) {
				active = sent
			}
		}
	}
	// An endpoint that gives no time leaves the upload's age unknown.
	if active.IsZero() || time.Since(active) <= b.options.AbandonedAfter {
		return false, nil
	}
	return true, b.abort(ctx, upload.Key, upload.UploadId)
}
