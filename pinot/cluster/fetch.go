package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// source is a place that may hold a segment's file.
type source struct {
	name string
	open func() (io.ReadCloser, error)
}

// sources never include a download URL outside S3, which could name any host.
func (t *Table) sources(ctx context.Context, s *snapshot, name string) []source {
	var sources []source
	if bucket, key, ok := onS3(s.segments[name].URL); ok {
		sources = append(sources, source{"S3", func() (io.ReadCloser, error) {
			store, err := t.bucket(ctx, bucket)
			if err != nil {
				return nil, err
			}
			body, _, err := store.Get(ctx, key)
			return body, err
		}})
	}
	sources = append(sources, source{"the controller", func() (io.ReadCloser, error) { return t.client.Download(ctx, t.name, name) }})
	for _, server := range s.servers(name) {
		if s.external[name][server] == pinotapi.Online {
			sources = append(sources, source{server, func() (io.ReadCloser, error) {
				return t.client.DownloadReplica(ctx, server, t.name, name)
			}})
		}
	}
	return sources
}

func onS3(downloadURL string) (bucket, key string, ok bool) {
	parsed, err := url.Parse(downloadURL)
	if err != nil || !slices.Contains([]string{"s3", "s3a", "s3n"}, parsed.Scheme) {
		return "", "", false
	}
	return parsed.Host, strings.TrimPrefix(parsed.Path, "/"), true
}

func (c *Catalog) bucket(ctx context.Context, name string) (segstore.Reader, error) {
	if store, ok := c.buckets.Get(name); ok {
		return store, nil
	}
	store, err := segstore.Open(ctx, "s3://"+name, c.options.Storage)
	if err != nil {
		return nil, err
	}
	c.buckets.Add(name, store)
	return store, nil
}

// fetch opens the first copy that has the CRC in the snapshot. The caller closes it.
func (t *Table) fetch(ctx context.Context, s *snapshot, name string) (*segment.Segment, error) {
	want := s.segments[name]
	if want.Encrypted {
		return nil, refuseEncrypted(name)
	}
	var causes []string
	var refusal error
	passing := false
	for _, source := range t.sources(ctx, s, name) {
		opened, err := source.unpack(name)
		if err == nil {
			// An upload goes to the segment that the file names.
			crc := strconv.FormatInt(opened.CRC, 10)
			if crc == want.CRC && opened.Name == name {
				return opened, nil
			}
			causes = append(causes, fmt.Sprintf("%s has CRC %s of %s", source.name, crc, opened.Name))
			opened.Close()
			continue
		}
		causes = append(causes, fmt.Sprintf("%s: %v", source.name, err))
		if _, refused := errors.AsType[*table.Refusal](err); refused && refusal == nil {
			refusal = err
		} else if !refused && !pinotapi.IsNotFound(err) && !errors.Is(err, segstore.ErrNotFound) {
			passing = true
		}
	}
	if err := t.unchanged(ctx, name, want.CRC); err != nil {
		return nil, err
	}
	failure := fmt.Errorf("no copy of %s with CRC %s could be read: %s", name, want.CRC, strings.Join(causes, "; "))
	switch lasting, refused := errors.AsType[*table.Refusal](refusal); {
	case passing:
		return nil, failure
	case refused:
		return nil, &table.Refusal{Rule: lasting.Rule, Err: failure}
	}
	return nil, &table.Refusal{Rule: RuleCRCMismatch, Err: failure}
}

func (s source) unpack(name string) (*segment.Segment, error) {
	body, err := s.open()
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return pinot.Unpack(body, name)
}

// unchanged explains a failure by another writer, if there is one.
func (t *Table) unchanged(ctx context.Context, name, crc string) error {
	now, found, err := t.client.Segment(ctx, t.name, name)
	switch {
	case err != nil:
		return err
	case !found || now.CRC != crc:
		return fmt.Errorf("segment %s: %w", name, table.ErrStale)
	case now.Locked:
		return waitForLock(name)
	}
	return nil
}

func waitForLock(name string) *table.Wait {
	return &table.Wait{Phase: PhaseUploadLock, Reason: "another upload holds the lock of " + name}
}

func refuseEncrypted(name string) error {
	return table.Refuse(RuleEncrypted, "segment %s is encrypted in the deep store, and a purge would replace it with a plain file", name)
}
