package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/table"
)

// maxReplyBytes bounds a reply. The largest are receipts, at about 200 bytes for each segment and replica.
const maxReplyBytes = 1 << 30

var errNotOurs = errors.New("the reply is not a segpurge scheduler's: check the URL")

type request struct {
	method string
	path   []string
	query  url.Values
	body   any
	// conflictIsReply says that a 409 carries the reply, and not an error.
	conflictIsReply bool
}

func get(path ...string) request { return request{method: http.MethodGet, path: path} }

func post(body any, path ...string) request {
	return request{method: http.MethodPost, path: path, body: body}
}

func (r request) with(name, value string) request {
	r.query = url.Values{name: {value}}
	return r
}

func call[T any](ctx context.Context, c *Client, asked request) (reply T, err error) {
	data, err := c.send(ctx, asked)
	if err == nil && json.Unmarshal(data, &reply) != nil {
		err = errNotOurs
	}
	return reply, err
}

func (c *Client) send(ctx context.Context, asked request) ([]byte, error) {
	outgoing, err := c.prepare(ctx, asked)
	if err != nil {
		return nil, err
	}
	response, err := c.HTTP.Do(outgoing)
	if err != nil {
		return nil, fmt.Errorf("reach the scheduler: %w", err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReplyBytes))
	if err != nil {
		return nil, fmt.Errorf("read the scheduler's reply: %w", err)
	}
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusNoContent || response.StatusCode == http.StatusConflict && asked.conflictIsReply {
		return data, nil
	}
	var failure api.Error
	if json.Unmarshal(data, &failure) != nil || failure.Code != response.StatusCode {
		return nil, fmt.Errorf("%s answered %s: %w", c.base.Host, response.Status, errNotOurs)
	}
	return nil, &failure
}

func (c *Client) prepare(ctx context.Context, asked request) (*http.Request, error) {
	address := c.base
	for _, element := range asked.path {
		if element == "" || element == "." || element == ".." {
			return nil, table.Refuse("request", "%q is not the name of a table or a task", element)
		}
		address = address.JoinPath(url.PathEscape(element))
	}
	address.RawQuery = asked.query.Encode()
	var body bytes.Buffer
	if asked.body != nil {
		if err := json.NewEncoder(&body).Encode(asked.body); err != nil {
			return nil, err
		}
	}
	outgoing, err := http.NewRequestWithContext(ctx, asked.method, address.String(), &body)
	if err != nil {
		return nil, err
	}
	outgoing.Header.Set("Content-Type", "application/json")
	if body.Len() > 1<<20 {
		outgoing.Header.Set("Expect", "100-continue") // A refusal then comes as a reply, and not as a broken pipe.
	}
	if c.token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+c.token)
	}
	return outgoing, nil
}
