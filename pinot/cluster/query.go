package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/table"
)

const (
	// A broker may reject a LIMIT as too large, so the page shrinks tenfold until it is accepted.
	largestPage, smallestPage = 10_000, 10
	// MaxSegments bounds the segments that one query may list.
	MaxSegments = 2_000_000

	segmentColumn = `"$segmentName"`
	// everyRow is never sent, because some versions reject a constant condition.
	everyRow = "TRUE"
)

var errRowShape = errors.New("the broker's rows are not of the shape that was asked for")

// querier asks one broker about one table.
type querier struct {
	broker  *pinotapi.Broker
	from    string
	timeout time.Duration
	page    int
}

func (t *Table) querier(ctx context.Context, timeout time.Duration) (*querier, error) {
	broker, err := t.client.Broker(ctx, t.name)
	if err != nil {
		return nil, fmt.Errorf("find a broker: %w", err)
	}
	// The name has its type, or a hybrid table's time boundary would hide rows.
	parts := strings.Split(t.name.String(), ".")
	for i, part := range parts {
		parts[i] = identifier(part)
	}
	return &querier{broker: broker, from: strings.Join(parts, "."), timeout: timeout, page: largestPage}, nil
}

// routed is the set of segments with rows that the broker reads. A broker leaves out a new segment that is not online
// yet, and reports no error. Pinot answers this query from metadata.
func (q *querier) routed(ctx context.Context) (map[string]bool, error) {
	routed := map[string]bool{}
	err := q.bySegment(ctx, segmentQuery{selection: "DISTINCT " + segmentColumn, skipUpsert: true}, func(name string, _ []any) error {
		routed[name] = true
		return nil
	})
	return routed, err
}

// count adds up each clause's matches by segment.
func (q *querier) count(ctx context.Context, clauses []string, skipUpsert bool) (map[string]int64, error) {
	counts := map[string]int64{}
	for _, clause := range clauses {
		query := segmentQuery{
			selection: segmentColumn + ", COUNT(*)", where: clause, grouping: " GROUP BY " + segmentColumn, skipUpsert: skipUpsert,
		}
		err := q.bySegment(ctx, query, func(name string, rest []any) error {
			rows, ok := firstInteger(rest)
			if !ok || rows <= 0 {
				return errRowShape
			}
			counts[name] += rows
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return counts, nil
}

// segmentQuery has one row for each segment, whose name comes first.
type segmentQuery struct {
	selection, where, grouping string
	skipUpsert                 bool
}

// bySegment asks until a page is empty, because a broker can clamp a LIMIT without a sign.
func (q *querier) bySegment(ctx context.Context, query segmentQuery, visit func(name string, rest []any) error) error {
	seen := map[string]bool{}
	for after := ""; ; {
		sql := "SELECT " + query.selection + " FROM " + q.from + where(query.where, after) + query.grouping + " ORDER BY " + segmentColumn
		rows, err := q.rows(ctx, sql, query.skipUpsert)
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			name, ok := firstString(row)
			if !ok || name == "" || seen[name] {
				return errRowShape
			}
			if err := visit(name, row[1:]); err != nil {
				return err
			}
			seen[name], after = true, segmentColumn+" > "+literal(name)
		}
		if len(seen) > MaxSegments {
			return fmt.Errorf("the broker lists more than %d segments", MaxSegments)
		}
	}
}

// rows fetches one page.
func (q *querier) rows(ctx context.Context, sql string, skipUpsert bool) ([][]any, error) {
	for {
		query := pinotapi.Query{SQL: fmt.Sprintf("%s LIMIT %d", sql, q.page), Timeout: q.timeout, SkipUpsert: skipUpsert}
		rows, err := q.broker.Rows(ctx, query)
		failure, ok := errors.AsType[*pinotapi.QueryError](err)
		switch {
		case ok && failure.Unavailable():
			return nil, &table.Wait{Phase: PhaseConvergence, Reason: failure.Error()}
		case ok && slices.Contains(failure.Codes, pinotapi.CodeInvalid) && q.page > smallestPage:
			q.page /= 10
		case pinotapi.Status(err) == http.StatusForbidden:
			return nil, fmt.Errorf("the broker must let this user query %s, by that full name: %w", q.from, err)
		default:
			return rows, err
		}
	}
}

// where joins a rendered clause and a condition of our own. Either may be empty.
func where(clause, condition string) string {
	if clause != "" && clause != everyRow {
		condition = strings.TrimSuffix("("+clause+") AND "+condition, " AND ")
	}
	if condition == "" {
		return ""
	}
	return " WHERE " + condition
}

func identifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func firstString(row []any) (string, bool) {
	if len(row) == 0 {
		return "", false
	}
	text, ok := row[0].(string)
	return text, ok
}

func firstInteger(row []any) (int64, bool) {
	if len(row) == 0 {
		return 0, false
	}
	number, _ := row[0].(json.Number)
	value, err := number.Int64()
	return value, err == nil
}
