package pinotapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/segpurge/segpurge/table"
)

const (
	// DefaultQueryTimeout bounds a query that names no timeout.
	DefaultQueryTimeout = time.Minute
	// maxBrokerTries bounds the time spent on brokers that cannot be reached before the controller forwards the query.
	maxBrokerTries = 3
)

// Broker sends a series of queries to one broker, so that they see one routing table. It serves one goroutine.
type Broker struct {
	client *Client
	// urls are tried in order, and dropped when they cannot be reached.
	urls []string
}

// Broker finds a broker for the table.
func (c *Client) Broker(ctx context.Context, t Table) (*Broker, error) {
	if c.broker != "" {
		return &Broker{client: c, urls: []string{c.broker + "/query/sql"}}, nil
	}
	var found []struct {
		Host string
		Port int
	}
	if err := c.get(ctx, pathf("/v2/brokers/tables/%s", t.Raw), &found); err != nil {
		return nil, err
	}
	broker := &Broker{client: c}
	for _, instance := range found[:min(len(found), maxBrokerTries)] {
		broker.urls = append(broker.urls, c.discovered(strings.TrimPrefix(instance.Host, "Broker_"), instance.Port)+"/query/sql")
	}
	broker.urls = append(broker.urls, c.controller+"/sql")
	return broker, nil
}

// Query is one SELECT and how to run it.
type Query struct {
	SQL     string
	Timeout time.Duration
	// SkipUpsert also reads the rows that an upsert table hides.
	SkipUpsert bool
}

// statement sets each option whose default a broker could have changed.
func (q Query) statement() string {
	options := fmt.Sprintf("SET timeoutMs=%d; SET enableNullHandling=false; SET ignoreMissingSegments=false; ", q.Timeout.Milliseconds())
	if q.SkipUpsert {
		options += "SET skipUpsert=true; "
	}
	return options + q.SQL
}

// Rows runs a query, and fails unless every server answered in full. A broker may still have clamped the LIMIT, which
// nothing in a reply reveals. Numbers are json.Number.
func (b *Broker) Rows(ctx context.Context, query Query) ([][]any, error) {
	if query.Timeout <= 0 {
		query.Timeout = DefaultQueryTimeout
	}
	request, err := json.Marshal(map[string]string{"sql": query.statement()})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, query.Timeout+callTimeout)
	defer cancel()
	for {
		body, header, err := b.client.exchange(ctx, call{
			method: http.MethodPost, url: b.urls[0], body: bytes.NewReader(request), private: true,
			header: http.Header{"Content-Type": {"application/json"}},
		})
		if unreachable(err) && len(b.urls) > 1 {
			b.urls = b.urls[1:]
			continue
		}
		if err != nil {
			return nil, err
		}
		return parseReply(body, header.Get("X-Pinot-Error-Code"))
	}
}

type reply struct {
	ResultTable *struct{ Rows [][]any }
	Exceptions  []struct{ ErrorCode int }

	PartialResult, NumGroupsLimitReached, RLSFiltersApplied bool
	NumServersQueried, NumServersResponded                  *int
}

// parseReply does not mind groupsTrimmed: every grouped query of ours is ordered by its group key.
func parseReply(body []byte, errorCode string) ([][]any, error) {
	var r reply
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if decoder.Decode(&r) != nil {
		return nil, errors.New("the reply to a query is not a Pinot broker's")
	}
	var codes []int
	for _, exception := range r.Exceptions {
		codes = append(codes, exception.ErrorCode)
	}
	if code, err := strconv.Atoi(errorCode); err == nil && code != -1 {
		codes = append(codes, code)
	}
	switch {
	case len(codes) > 0:
		return nil, queryFailure(codes)
	case r.NumServersQueried == nil || r.NumServersResponded == nil:
		return nil, errors.New("the reply to a query does not say how many servers answered")
	case *r.NumServersResponded < *r.NumServersQueried:
		return nil, fmt.Errorf("only %d of %d servers answered the query", *r.NumServersResponded, *r.NumServersQueried)
	case r.PartialResult || r.NumGroupsLimitReached:
		return nil, errors.New("the broker marked its answer as partial")
	case r.RLSFiltersApplied:
		return nil, table.Refuse("row-level-security", "the broker hides some rows from this user, so no listing is complete")
	case r.ResultTable != nil:
		return r.ResultTable.Rows, nil
	case *r.NumServersQueried > 0:
		return nil, errors.New("the broker's reply has neither rows nor an error")
	}
	return nil, nil // An older broker sends no table when it has pruned every segment.
}

// QueryError is a query that the broker did not answer in full.
type QueryError struct {
	// Codes are Pinot's error codes, in ascending order.
	Codes []int
}

// CodeInvalid is the code of a query that breaks one of the broker's rules, such as its bound on LIMIT.
const CodeInvalid = 700

var queryCodes = map[int]string{
	150: "the SQL did not parse", 180: "access denied", 190: "no such table", 191: "the table is disabled",
	200: "a server failed to run it", 210: "a server is shutting down", 230: "a server lacks the table",
	235: "a server lacks a segment", 240: "timed out in a server's queue", 245: "over a server's resource limit",
	250: "timed out on a server", 305: "a segment has no live replica", 400: "timed out on the broker",
	410: "the broker has no routing for the table", 420: "no broker is live", 425: "a server refused the connection",
	427: "a server did not answer", 429: "over the query quota", 450: "internal error", 503: "cancelled",
	CodeInvalid: "the query is invalid", 710: "unknown column",
}

func (e *QueryError) Error() string {
	causes := make([]string, len(e.Codes))
	for i, code := range e.Codes {
		causes[i] = "error " + strconv.Itoa(code)
		if meaning, ok := queryCodes[code]; ok {
			causes[i] += " (" + meaning + ")"
		}
	}
	return "the broker did not answer in full: " + strings.Join(causes, ", ")
}

// Unavailable reports whether the only causes are servers and segments that are down, or not up yet.
func (e *QueryError) Unavailable() bool {
	return !slices.ContainsFunc(e.Codes, func(code int) bool { return !slices.Contains([]int{210, 230, 235, 305, 410, 425, 427}, code) })
}

func queryFailure(codes []int) error {
	slices.Sort(codes)
	failure := &QueryError{Codes: slices.Compact(codes)}
	for _, lasting := range []int{150, 180, 191, CodeInvalid, 710} {
		if slices.Contains(failure.Codes, lasting) {
			return &table.Refusal{Rule: "broker-query", Err: failure}
		}
	}
	return failure
}
