package pinotapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/segpurge/segpurge/table"
)

const (
	// MaxReplyBytes bounds a JSON reply. The metadata of a million segments takes about 600 MB.
	MaxReplyBytes = 1 << 30
	maxErrorBytes = 64 << 10
)

// StatusError is a reply other than 200.
type StatusError struct {
	// Call is the method and the URL.
	Call   string
	Status int
	// Message is the first line of Pinot's explanation. It is empty for a query.
	Message string
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("%s: %d %s", e.Call, e.Status, http.StatusText(e.Status))
	if e.Message == "" {
		return text
	}
	return text + ": " + e.Message
}

// Status gives the HTTP status behind an error, or 0 if there was no reply.
func Status(err error) int {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Status
	}
	return 0
}

// IsNotFound reports whether the reply was 404.
func IsNotFound(err error) bool { return Status(err) == http.StatusNotFound }

func unreachable(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

type call struct {
	method string
	url    string
	header http.Header
	body   io.Reader
	length int64
	// private says that the request holds a predicate, which the reply may quote.
	private bool
}

// open returns the response only if its status is 200.
func (c *Client) open(ctx context.Context, call call) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, call.method, call.url, call.body)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, call.header)
	if call.length > 0 {
		request.ContentLength = call.length
	}
	if c.authorization != "" {
		request.Header.Set("Authorization", c.authorization)
	}
	response, err := c.http.Do(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, table.Refuse("cluster-tls", "%w; give the CA file that signed the cluster's certificates", err)
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	return nil, call.failure(response)
}

func (c call) failure(response *http.Response) error {
	failure := &StatusError{Call: c.method + " " + c.url, Status: response.StatusCode}
	var body struct{ Error, Message string }
	if !c.private && json.NewDecoder(io.LimitReader(response.Body, maxErrorBytes)).Decode(&body) == nil {
		line, _, _ := strings.Cut(body.Error+body.Message, "\n")
		failure.Message = fmt.Sprintf("%.300s", line)
	}
	switch {
	case failure.Status == http.StatusUnauthorized, failure.Status == http.StatusForbidden:
		return &table.Refusal{Rule: "cluster-access", Err: failure}
	case failure.Status/100 == 3:
		return table.Refuse("cluster-redirect", "%w: redirects are not followed, so give the final URL", failure)
	}
	return failure
}

// exchange makes a call whose reply is small enough to hold.
func (c *Client) exchange(ctx context.Context, call call) ([]byte, http.Header, error) {
	response, err := c.open(ctx, call)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxReplyBytes+1))
	if err != nil {
		return nil, nil, fmt.Errorf("%s %s: %w", call.method, call.url, err)
	}
	if len(body) > MaxReplyBytes {
		return nil, nil, table.Refuse("reply-size", "%s %s: the reply is over %d bytes", call.method, call.url, MaxReplyBytes)
	}
	return body, response.Header, nil
}

var errEmptyReply = errors.New("the reply is empty")

// json makes a call without a body, and decodes the reply unless into is nil.
func (c *Client) json(ctx context.Context, method, address string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, _, err := c.exchange(ctx, call{method: method, url: address})
	if err != nil || into == nil {
		return err
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return fmt.Errorf("%s %s: %w", method, address, errEmptyReply)
	}
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("%s %s: the reply is not what Pinot sends: %w", method, address, err)
	}
	return nil
}

func (c *Client) get(ctx context.Context, path string, into any) error {
	return c.json(ctx, http.MethodGet, c.controller+path, into)
}

// pathf fills a path and query with escaped names. Pinot decodes some names as form values, where "+" is a space.
func pathf(format string, names ...string) string {
	escaped := make([]any, len(names))
	for i, name := range names {
		escaped[i] = strings.ReplaceAll(url.QueryEscape(name), "+", "%20")
	}
	return fmt.Sprintf(format, escaped...)
}
