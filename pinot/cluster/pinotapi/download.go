package pinotapi

import (
	"context"
	"io"
	"net/http"
)

// Download streams the file in the controller's data folder, which may be absent or older than the segment.
func (c *Client) Download(ctx context.Context, t Table, segment string) (io.ReadCloser, error) {
	return c.download(ctx, c.controller, t.Raw, segment)
}

// DownloadReplica streams one server's own copy of a segment.
func (c *Client) DownloadReplica(ctx context.Context, server string, t Table, segment string) (io.ReadCloser, error) {
	address, err := c.adminURL(ctx, server)
	if err != nil {
		return nil, err
	}
	return c.download(ctx, address, t.String(), segment)
}

func (c *Client) download(ctx context.Context, host, tableName, segment string) (io.ReadCloser, error) {
	if err := checkSegment(segment); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	//nolint:bodyclose // The caller closes it.
	response, err := c.open(ctx, call{method: http.MethodGet, url: host + pathf("/segments/%s/%s", tableName, segment)})
	if err != nil {
		cancel()
		return nil, err
	}
	return transfer{ReadCloser: response.Body, cancel: cancel}, nil
}

type transfer struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (t transfer) Close() error {
	defer t.cancel()
	return t.ReadCloser.Close()
}
