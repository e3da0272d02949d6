package pinotapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"regexp"
	"strings"
)

// Replacement is a new file for a segment that exists.
type Replacement struct {
	// OldCRC is the CRC that the controller must still hold.
	OldCRC string
	// Archive is a tar.gz of Size bytes. The segment's name comes from its metadata.
	Archive io.Reader
	Size    int64
	// Custom is merged into the segment's custom map.
	Custom map[string]string
}

// Replace uploads over a segment if it still exists and is unchanged. The status of a failure is 412 if it changed,
// 410 if it is gone, and 409 if another upload holds its lock.
func (c *Client) Replace(ctx context.Context, t Table, replacement Replacement) error {
	if replacement.OldCRC == "" {
		return errors.New("an upload needs the CRC that it replaces")
	}
	if replacement.Custom == nil {
		replacement.Custom = map[string]string{}
	}
	modifier, err := json.Marshal(map[string]any{"mapModifyMode": "UPDATE", "map": replacement.Custom})
	if err != nil {
		return err
	}
	var frame bytes.Buffer
	form := multipart.NewWriter(&frame)
	if _, err := form.CreateFormFile("segment", "segment.tar.gz"); err != nil {
		return err
	}
	opening := frame.Len()
	if err := form.Close(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	_, _, err = c.exchange(ctx, call{
		method: http.MethodPost,
		url:    c.controller + pathf("/v2/segments?tableName=%s&tableType=%s&enableParallelPushProtection=true", t.Raw, string(t.Type)),
		header: http.Header{
			"Content-Type": {form.FormDataContentType()},
			"If-Match":     {replacement.OldCRC},
			"REFRESH_ONLY": {"true"},
			"Pinot-SegmentZKMetadataCustomMapModifier": {string(modifier)},
		},
		body:   io.MultiReader(bytes.NewReader(frame.Bytes()[:opening]), replacement.Archive, bytes.NewReader(frame.Bytes()[opening:])),
		length: int64(frame.Len()) + replacement.Size,
	})
	return err
}

// Delete removes a segment under the table's normal retention. Pinot has no precondition for it.
func (c *Client) Delete(ctx context.Context, t Table, segment string) error {
	if err := checkSegment(segment); err != nil {
		return err
	}
	return c.json(ctx, http.MethodDelete, c.controller+pathf("/segments/%s/%s", t.String(), segment), nil)
}

// ForceCommit asks the servers to seal consuming segments. Pinot ignores any that no longer consume.
func (c *Client) ForceCommit(ctx context.Context, t Table, segments []string) error {
	if len(segments) == 0 {
		return nil
	}
	path := pathf("/tables/%s/forceCommit?segments=%s", t.Raw, strings.Join(segments, ","))
	return c.json(ctx, http.MethodPost, c.controller+path, nil)
}

var reloadJob = regexp.MustCompile(`job id: ([\w-]+)`)

// Reload makes every replica download and load a segment again, and returns the id of the job.
func (c *Client) Reload(ctx context.Context, t Table, segment string) (string, error) {
	if err := checkSegment(segment); err != nil {
		return "", err
	}
	var reply struct{ Status string }
	path := pathf("/segments/%s/%s/reload?forceDownload=true", t.String(), segment)
	if err := c.json(ctx, http.MethodPost, c.controller+path, &reply); err != nil {
		return "", err
	}
	match := reloadJob.FindStringSubmatch(reply.Status)
	if match == nil {
		return "", fmt.Errorf("the controller gave no job id for the reload of %s", segment)
	}
	return match[1], nil
}

// ReloadStatus is the progress of a reload, counted in replicas.
type ReloadStatus struct {
	Total       int `json:"totalSegmentCount"`
	Succeeded   int `json:"successCount"`
	Failed      int `json:"failureCount"`
	Unreachable int `json:"totalServerCallsFailed"`
}

// Done reports whether every replica has loaded the segment.
func (s ReloadStatus) Done() bool {
	return s.Total > 0 && s.Succeeded == s.Total && s.Failed == 0 && s.Unreachable == 0
}

// ReloadStatus reports on a job that Reload began.
func (c *Client) ReloadStatus(ctx context.Context, job string) (ReloadStatus, error) {
	var status ReloadStatus
	err := c.get(ctx, pathf("/segments/segmentReloadStatus/%s", job), &status)
	return status, err
}
