package clustertest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/segment"
)

// Row is one row of a segment, as `segpurge dump` prints it. Numbers are json.Number.
type Row map[string]any

// Rows reads an archive's rows in doc order.
func (a Archive) Rows() ([]Row, error) {
	opened, err := segment.Open(bytes.NewReader(a), "archive")
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	var dump bytes.Buffer
	if err := opened.Dump(&dump); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(&dump)
	decoder.UseNumber()
	for rows := []Row{}; ; {
		var row Row
		if err := decoder.Decode(&row); errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
}

// hit is a row that a query selects.
type hit struct {
	file *segmentFile
	doc  int
}

func (h hit) row() Row {
	if h.file.rows == nil {
		h.file.rows, _ = h.file.archive.Rows()
	}
	return h.file.rows[h.doc]
}

var docBound = regexp.MustCompile(` AND "\$docId" > (\d+)$`)

// evaluate filters with the product's own evaluator, so only a real broker can judge the SQL that the product renders.
func (f *Fake) evaluate(t *fakeTable, files []*segmentFile, query selection) ([][]any, int) {
	config, err := pinot.ParseConfig(t.config, f.schemas[t.name.Raw], pinot.TableType(t.name.Type))
	if err != nil {
		return nil, 450
	}
	afterDoc := -1
	if bound := docBound.FindStringSubmatch(query.where); bound != nil {
		afterDoc, _ = strconv.Atoi(bound[1])
		query.where = strings.TrimSuffix(query.where, bound[0])
	}
	var filter *predicate.Predicate
	if query.where != "" {
		if filter, err = predicate.Parse(query.where, config.Schema()); err != nil {
			return nil, parseErrorCode(err)
		}
	}
	var current map[hit]bool
	if config.Upsert != nil && !query.skipUpsert {
		current = currentRows(config.Upsert, files)
	}
	var hits []hit
	for _, file := range files {
		docs, err := file.match(config, filter)
		if err != nil {
			return nil, 200
		}
		for _, doc := range docs {
			if h := (hit{file, doc}); doc > afterDoc && (current == nil || current[h]) {
				hits = append(hits, h)
			}
		}
	}
	return project(query.columns, hits), 0
}

func parseErrorCode(err error) int {
	if refusal, ok := errors.AsType[*predicate.Error](err); ok && refusal.Rule == predicate.RuleUnknownColumn {
		return 710
	} else if ok && refusal.Rule == predicate.RuleSyntax {
		return 150
	}
	return pinotapi.CodeInvalid
}

func (s *segmentFile) match(config *pinot.Config, filter *predicate.Predicate) ([]int, error) {
	var docs []int
	if filter == nil {
		total, err := strconv.Atoi(s.properties["segment.total.docs"])
		for doc := range total {
			docs = append(docs, doc)
		}
		return docs, err
	}
	opened, err := segment.Open(bytes.NewReader(s.archive), s.name)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	matches, err := config.Match(context.Background(), opened, filter)
	if err != nil {
		return nil, err
	}
	for _, doc := range matches.ToArray() {
		docs = append(docs, int(doc))
	}
	return docs, nil
}

// currentRows is each key's latest row, unless that is a tombstone. It knows one numeric comparison column, and gives a
// tie to the later segment name and then to the later row.
func currentRows(upsert *pinot.UpsertConfig, files []*segmentFile) map[hit]bool {
	age := func(h hit) float64 {
		value, _ := h.row()[upsert.ComparisonColumns[0]].(json.Number).Float64()
		return value
	}
	latest := map[string]hit{}
	for _, file := range files {
		docs, _ := file.match(nil, nil)
		for _, doc := range docs {
			h, key := hit{file, doc}, ""
			for _, column := range upsert.PrimaryKey {
				key += fmt.Sprintf("%#v,", h.row()[column])
			}
			if rival, seen := latest[key]; !seen || age(h) >= age(rival) {
				latest[key] = h
			}
		}
	}
	current := map[hit]bool{}
	for _, h := range latest {
		current[h] = h.row()[upsert.DeleteColumn] != true
	}
	return current
}

var selected = regexp.MustCompile(`"([^"]+)"( IS NULL)?`)

// project makes the reply's rows. Hits are in order of segment name and doc.
func project(columns string, hits []hit) [][]any {
	rows := [][]any{}
	if columns == "COUNT(*)" {
		return append(rows, []any{len(hits)})
	}
	for i, h := range hits {
		first := i == 0 || hits[i-1].file != h.file
		switch columns {
		case `DISTINCT "$segmentName"`:
			if first {
				rows = append(rows, []any{h.file.name})
			}
		case `"$segmentName", COUNT(*)`:
			if first {
				rows = append(rows, []any{h.file.name, 0})
			}
			last := rows[len(rows)-1]
			last[1] = last[1].(int) + 1
		default:
			var row []any
			for _, name := range selected.FindAllStringSubmatch(columns, -1) {
				if name[1] == "$docId" {
					row = append(row, h.doc)
				} else if name[2] != "" {
					row = append(row, h.row()[name[1]] == nil)
				} else {
					row = append(row, h.row()[name[1]])
				}
			}
			rows = append(rows, row)
		}
	}
	return rows
}
