package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/segment/stored"
	"github.com/segpurge/segpurge/table"
)

// MaxConsumingRows bounds the rows that are read from one consuming segment through a broker. A segment in which a query
// selects more is taken to hold matches until it is committed.
const MaxConsumingRows = 500_000

const docColumn = `"$docId"`

// consumingRows reads, in doc order, the rows that the clauses select in a segment that has no file yet.
func (v *survey) consumingRows(ctx context.Context, name string, clauses, columns []string) (predicate.Memory, error) {
	var fields []pinot.Field
	selection := []string{docColumn}
	for _, column := range columns {
		if field, held := v.d.Field(column); held {
			fields, selection = append(fields, field), append(selection, selectValue(field), identifier(column)+" IS NULL")
		}
	}
	byDoc := map[int64]map[string]any{}
	for _, clause := range clauses {
		sql := "SELECT " + strings.Join(selection, ", ") + " FROM " + v.q.from + where(clause, segmentColumn+" = "+literal(name))
		err := v.q.byDoc(ctx, sql, func(doc int64, cells []any) (err error) {
			if byDoc[doc], err = readRow(fields, cells); err == nil {
				byDoc[doc][predicate.SegmentName] = name
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("read the consuming segment %s: %w", name, err)
		}
	}
	// A commit may sort the rows, after which the pages do not fit together.
	if now, _, err := v.client.Segment(ctx, v.name, name); err != nil {
		return nil, err
	} else if now.Status != v.s.segments[name].Status {
		return nil, &table.Wait{Phase: PhaseConvergence, Reason: "segment " + name + " was committed while it was being read"}
	}
	rows := make(predicate.Memory, 0, len(byDoc))
	for _, doc := range slices.Sorted(maps.Keys(byDoc)) {
		rows = append(rows, byDoc[doc])
	}
	return rows, nil
}

// byDoc pages through one segment's rows, hidden ones too. The query ends in a WHERE clause.
func (q *querier) byDoc(ctx context.Context, sql string, visit func(doc int64, cells []any) error) error {
	for after, read := int64(-1), 0; read <= 2*MaxConsumingRows; {
		bound := ""
		if after >= 0 {
			bound = fmt.Sprintf(" AND %s > %d", docColumn, after)
		}
		rows, err := q.rows(ctx, sql+bound+" ORDER BY "+docColumn, true)
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			doc, ok := firstInteger(row)
			if !ok || doc <= after {
				return errRowShape
			}
			if err := visit(doc, row[1:]); err != nil {
				return err
			}
			after = doc
		}
		read += len(rows)
	}
	return errors.New("it gains matching rows faster than they can be read")
}

func selectValue(field pinot.Field) string {
	switch name := identifier(field.Name); field.Type {
	case predicate.Timestamp:
		return "CAST(" + name + " AS LONG)" // A broker prints a timestamp in its own time zone.
	case predicate.Opaque:
		return name + " IS NOT NULL" // Nothing else can be asked of it.
	default:
		return name
	}
}

// readRow takes two cells for each field: its value, and whether it is null.
func readRow(fields []pinot.Field, cells []any) (map[string]any, error) {
	if len(cells) != 2*len(fields) {
		return nil, errRowShape
	}
	row := make(map[string]any, len(fields)+1)
	for i, field := range fields {
		null, ok := readValue(predicate.Boolean, cells[2*i+1])
		if ok && null.Int == 0 {
			row[field.Name], ok = readCell(field, cells[2*i])
		}
		if !ok {
			return nil, fmt.Errorf("the broker's value of column %s is not of type %s", field.Name, field.Type)
		}
	}
	return row, nil
}

func readCell(field pinot.Field, cell any) (any, bool) {
	if field.Type == predicate.Opaque {
		return true, true
	}
	if !field.MultiValue {
		return readValue(field.Type, cell)
	}
	items, ok := cell.([]any)
	values := make([]predicate.Value, len(items))
	for i := 0; ok && i < len(items); i++ {
		values[i], ok = readValue(field.Type, items[i])
	}
	return values, ok
}

// readValue takes a number as text too: that is how a broker sends decimals, and floats that are not finite.
func readValue(t predicate.Type, cell any) (value predicate.Value, ok bool) {
	var text string
	switch cell := cell.(type) {
	case string:
		text = cell
	case json.Number:
		text = cell.String()
	case bool:
		text = map[bool]string{false: "0", true: "1"}[cell]
	default:
		return value, false
	}
	var err error
	switch t {
	case predicate.Float:
		value.Float, err = strconv.ParseFloat(text, 32)
	case predicate.Double:
		value.Float, err = strconv.ParseFloat(text, 64)
	case predicate.String, predicate.JSON:
		value.Bytes = []byte(text)
	case predicate.Bytes:
		value.Bytes, err = stored.Bytes.ParseText(text)
	case predicate.Decimal:
		value.Bytes, err = stored.BigDecimal.ParseText(text)
	default:
		value.Int, err = strconv.ParseInt(text, 10, 64)
	}
	return value, err == nil
}
