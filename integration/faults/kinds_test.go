package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/lake/delta"
	"github.com/segpurge/segpurge/lake/delta/deltatest"
	"github.com/segpurge/segpurge/lake/iceberg"
	"github.com/segpurge/segpurge/lake/iceberg/icebergtest"
	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/cluster"
	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/segmenttest"
	"github.com/segpurge/segpurge/segment/stored"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// literal is in every predicate. On the lake tables it is also a partition's value.
const literal = "erasedperson"

// subject is a tiny table, and a request on it. Rows are known by their numbers.
type subject struct {
	name, where string
	erase       bool
	// kept must always be visible. Each group of doomed rows lies in one unit, so it is all visible or all gone.
	kept   []int64
	doomed [][]int64
	// dir, if set, is a folder in which the literal must be nowhere at the end.
	dir string
	// open makes a process's catalog, and visible reads the table as a query would.
	open    func(*breaker) table.Catalog
	visible func() []int64
}

type kind struct {
	name       string
	boundaries []boundary
	build      func(*testing.T) subject
}

var kinds = []kind{
	{"store", []boundary{disk, redis}, func(t *testing.T) subject { return inStore(t, appendOnly) }},
	{"upsert", []boundary{disk, redis}, func(t *testing.T) subject { return inStore(t, upserted) }},
	{"cluster", []boundary{controller, redis}, inCluster},
	{"iceberg hide", []boundary{disk, redis}, func(t *testing.T) subject { return inIceberg(t, "3", false) }},
	{"iceberg erase", []boundary{disk, catalog, redis}, func(t *testing.T) subject { return inIceberg(t, "2", true) }},
	{"delta hide", []boundary{disk, redis}, func(t *testing.T) subject { return inDelta(t, false) }},
	{"delta erase", []boundary{disk, redis}, func(t *testing.T) subject { return inDelta(t, true) }},
}

// events is a Pinot table, whose segments have rows of "key number name". The name - is the literal.
type events struct {
	segments []string
	upsert   bool
	kept     []int64
	doomed   [][]int64
}

var (
	appendOnly = events{
		segments: []string{"1 1 a, 2 2 -, 3 3 -", "4 4 -, 5 5 -", "6 6 b"},
		kept:     []int64{1, 6}, doomed: [][]int64{{2, 3}, {4, 5}},
	}
	// Row 2 must not come back when row 4 goes, and key 3 stays, as only an old version of it matches.
	upserted = events{
		segments: []string{"1 1 a, 2 2 b, 3 3 -", "2 4 -, 3 5 c, 4 6 -"}, upsert: true,
		kept: []int64{1, 5}, doomed: [][]int64{{4, 6}},
	}
)

const epoch = 1_700_000_000_000

func (e events) subject(name string) subject {
	return subject{name: name, where: "name = '" + literal + "'", kept: e.kept, doomed: e.doomed}
}

func (e events) archive(t *testing.T, number int) []byte {
	columns := []segment.ColumnSpec{
		{Name: "id", Type: stored.Int}, {Name: "ts", Type: stored.Long}, {Name: "name", Type: stored.String}, {Name: "deleted", Type: stored.Boolean},
	}
	for row := range strings.SplitSeq(strings.ReplaceAll(e.segments[number], "-", literal), ", ") {
		cells := append(strings.Fields(row), "0")
		cells[1] = strconv.Itoa(epoch/10) + cells[1]
		for i := range columns {
			value, err := columns[i].Type.ParseText(cells[i])
			require.NoError(t, err)
			columns[i].Values = append(columns[i].Values, value)
		}
	}
	return segmenttest.Build(t, segment.Spec{Name: fmt.Sprint("s", number), Table: "events", TimeColumn: "ts", Columns: columns})
}

// visible gives every row, or on an upsert table each key's newest unless that is marked.
func (e events) visible(t *testing.T, archives [][]byte) (numbers []int64) {
	type row struct {
		ID, TS  int64
		Deleted json.RawMessage
	}
	var rows []row
	for _, archive := range archives {
		for _, line := range segmenttest.Rows(t, segmenttest.Open(t, archive)) {
			rows = append(rows, row{})
			require.NoError(t, json.Unmarshal([]byte(line), &rows[len(rows)-1]))
		}
	}
	for _, r := range rows {
		replaced := slices.ContainsFunc(rows, func(other row) bool { return other.ID == r.ID && other.TS > r.TS })
		if !e.upsert || !replaced && string(r.Deleted) == "false" {
			numbers = append(numbers, r.TS-epoch)
		}
	}
	return numbers
}

func inStore(t *testing.T, e events) subject {
	root, tables := t.TempDir(), t.TempDir()
	write := func(dir, name string, content []byte) {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, "events"), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "events", name), content, 0o600))
	}
	definition := clustertest.Define(t, "cluster/events").Named("events")
	if e.upsert {
		definition.With("upsertConfig", `{"mode":"FULL","deleteRecordColumn":"deleted"}`).With("task", `{"taskTypeConfigsMap":{"UpsertCompactionTask":{}}}`)
		definition.Schema["primaryKeyColumns"] = []string{"id"}
	}
	for name, value := range map[string]any{"table.json": definition.Config, "schema.json": definition.Schema} {
		text, err := json.Marshal(value)
		require.NoError(t, err)
		write(tables, name, text)
	}
	for i := range e.segments {
		write(root, fmt.Sprint("s", i), e.archive(t, i))
	}
	s := e.subject("events")
	s.open = func(b *breaker) table.Catalog {
		store, err := segstore.Open(t.Context(), root, b.storage())
		require.NoError(t, err)
		opened, err := pinot.OpenStore(store, pinot.StoreOptions{TablesDir: tables})
		require.NoError(t, err)
		return opened
	}
	s.visible = func() []int64 {
		var archives [][]byte
		for _, path := range icebergtest.Files(t, root) {
			archives = append(archives, segmenttest.Read(t, path))
		}
		return e.visible(t, archives)
	}
	return s
}

func inCluster(t *testing.T) subject {
	fake := clustertest.Start(t)
	admin := clustertest.NewAdmin(t, fake.ControllerURL)
	name := admin.Create(clustertest.Define(t, "cluster/events"))
	for i := range appendOnly.segments {
		admin.Push(name, appendOnly.archive(t, i))
	}
	s := appendOnly.subject(name.Raw)
	s.open = func(b *breaker) table.Catalog {
		connection := pinotapi.Config{Controller: b.proxy(t, controller, fake.ControllerURL)}
		opened, err := cluster.New(cluster.Options{Connection: connection, RefreshWait: 100 * time.Millisecond})
		require.NoError(t, err)
		return opened
	}
	s.visible = func() []int64 {
		var archives [][]byte
		for _, segment := range admin.Segments(name) {
			archives = append(archives, admin.Download(name, segment))
		}
		numbers := appendOnly.visible(t, archives)
		require.Len(t, numbers, int(admin.Count(name, "")), "the servers hold what the controller does")
		return numbers
	}
	return s
}

// inLake describes a table partitioned by city, with files of the rows 1 to 3, 4 and 5, and 6.
func inLake(name, dir string, erase bool) subject {
	s := subject{
		name: name, where: "id IN (2, 3) OR city = '" + literal + "'", erase: erase,
		kept: []int64{1, 6}, doomed: [][]int64{{2, 3}, {4, 5}},
	}
	if erase {
		s.dir = dir
	}
	return s
}

// inIceberg hides rows in the Hadoop layout, and erases them behind a REST catalog.
func inIceberg(t *testing.T, version string, erase bool) subject {
	people := icebergtest.New(t, icebergtest.Spec{Version: version, Partition: []ice.PartitionField{icebergtest.By(3, "city", ice.IdentityTransform{})}})
	people.Append(strings.ReplaceAll(`[{"id":1,"city":"a"}, {"id":2,"city":"a"}, {"id":3,"city":"a"},
		{"id":4,"city":"-"}, {"id":5,"city":"-"}, {"id":6,"city":"b"}]`, "-", literal))
	s, rest := inLake(icebergtest.Name, people.Dir, erase), icebergtest.NewREST(t, people.Warehouse)
	s.open = func(b *breaker) table.Catalog {
		location := people.Warehouse
		if erase {
			location = b.proxy(t, catalog, rest.URL)
		}
		opened, err := iceberg.Open(t.Context(), location, iceberg.Options{Storage: b.storage(), OrphanAge: time.Nanosecond})
		require.NoError(t, err)
		return opened
	}
	s.visible = func() []int64 { return people.IDs() }
	return s
}

func inDelta(t *testing.T, erase bool) subject {
	spec := deltatest.WithVectors()
	spec.Partitioned = true
	people := deltatest.Create(t, spec)
	people.Append("a", 1, 3)
	people.Append(literal, 4, 5)
	people.Append("b", 6, 6)
	s := inLake("people", people.Dir, erase)
	s.open = func(b *breaker) table.Catalog {
		opened, err := delta.Open(t.Context(), people.Dir, delta.Options{Storage: b.storage(), OrphanAge: time.Nanosecond})
		require.NoError(t, err)
		return opened
	}
	s.visible = func() (numbers []int64) {
		reader := deltatest.Open(t, people.Dir)
		for id := int64(1); id <= 6; id++ {
			numbers = append(numbers, slices.Repeat([]int64{id}, int(reader.Count(fmt.Sprint("id = ", id), "")))...)
		}
		return numbers
	}
	return s
}
