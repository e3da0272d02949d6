package judge

import (
	"bufio"
	"encoding/json"
	"errors"
	"iter"
	"os"
	"strconv"
)

// Row maps column names to values. In a dump, numbers are json.Number.
type Row = map[string]any

// Sizes are a built segment's bytes on disk.
type Sizes struct {
	Packed   int64 `json:"bytes"`
	Unpacked int64 `json:"unpackedBytes"`
}

// Build has Pinot ingest a file of JSON lines into a new archive.
func (j *Judge) Build(table, rowsFile, name, archive string) (Sizes, error) {
	return ask[Sizes](j, "build", table, rowsFile, name, archive)
}

// BuildRows is Build for rows that are not in a file. A yielded row is not kept, so the caller may reuse it.
func (j *Judge) BuildRows(table string, rows iter.Seq[Row], name, archive string) (Sizes, error) {
	return j.fromRows("build", table, rows, name, archive)
}

// CommitRows is BuildRows by the path of a server that consumes a stream and commits it.
func (j *Judge) CommitRows(table string, rows iter.Seq[Row], name, archive string) (Sizes, error) {
	return j.fromRows("commit", table, rows, name, archive)
}

func (j *Judge) fromRows(command, table string, rows iter.Seq[Row], name, archive string) (Sizes, error) {
	file, err := os.CreateTemp("", "judge-rows-*.jsonl")
	if err != nil {
		return Sizes{}, err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(writeRows(bufio.NewWriter(file), rows), file.Close()); err != nil {
		return Sizes{}, err
	}
	return ask[Sizes](j, command, table, file.Name(), name, archive)
}

func writeRows(out *bufio.Writer, rows iter.Seq[Row]) error {
	encoder := json.NewEncoder(out)
	for row := range rows {
		if err := encoder.Encode(row); err != nil {
			return err
		}
	}
	return out.Flush()
}

// Serve packs the copy that a server has after loading a segment, which adds and removes indexes to suit the table.
func (j *Judge) Serve(table, segment, archive string) error {
	_, err := ask[struct{}](j, "serve", table, segment, archive)
	return err
}

// Dump returns the rows in doc order, in the form of `segpurge dump`.
func (j *Judge) Dump(table, segment string) ([]Row, error) {
	reply, err := ask[struct{ Rows []Row }](j, "dump", table, segment)
	return reply.Rows, err
}

// Match returns the docs that Pinot's filter selects with enableNullHandling on.
func (j *Judge) Match(table, segment, where string) ([]uint32, error) {
	reply, err := ask[struct{ Docs []uint32 }](j, "match", table, segment, where)
	return reply.Docs, err
}

// MatchWithoutNullHandling is Match with null rows compared as their stored defaults.
func (j *Judge) MatchWithoutNullHandling(table, segment, where string) ([]uint32, error) {
	reply, err := ask[struct{ Docs []uint32 }](j, "match", table, segment, where, "--no-null-handling")
	return reply.Docs, err
}

// Visible returns, for each segment of one upsert partition, the docs that queries see once a server has loaded them
// in the order given.
func (j *Judge) Visible(table string, segments ...string) ([][]uint32, error) {
	reply, err := ask[struct{ Visible [][]uint32 }](j, append([]string{"visible", table}, segments...)...)
	return reply.Visible, err
}

// Answer is the result of an aggregation. DocsScanned falls below the matching rows when a star-tree answered.
type Answer struct {
	Results     []any
	DocsScanned int64
}

// Query runs an aggregation without GROUP BY. The table in the SQL may have any name.
func (j *Judge) Query(table, segment, sql string) (Answer, error) {
	return ask[Answer](j, "query", table, segment, sql)
}

// Audit is what Check found. Indexes are named "column:kind", and star-trees "0:star_tree".
type Audit struct {
	Faults  []string
	Indexes []string
	Docs    int
}

// Check holds a segment's dictionaries, bounds, sortedness, inverted, range and bloom indexes against its rows.
func (j *Judge) Check(table, segment string) (Audit, error) {
	return ask[Audit](j, "check", table, segment)
}

// Selection names rows of a segment: a predicate for Pinot to evaluate, or the result of Docs.
type Selection string

// Docs selects rows by doc id.
func Docs(ids ...uint32) Selection {
	list := []byte{'['}
	for i, id := range ids {
		if i > 0 {
			list = append(list, ',')
		}
		list = strconv.AppendUint(list, uint64(id), 10)
	}
	return Selection(append(list, ']'))
}

// Verdict is what Compare found.
type Verdict struct {
	Faults         []string
	Removed, Docs  int // Rows taken out, and rows that the new segment has.
	IndexesLeftOut []string
}

// Compare checks that after is before without the removed rows, passes Check, keeps its identity, has a new CRC, and
// regains on a server every index that it left out.
func (j *Judge) Compare(table, before, after string, removed Selection) (Verdict, error) {
	return ask[Verdict](j, "compare", table, before, after, string(removed))
}

// Round times one pass of Pinot's own purge. Seconds is wall time; the three steps are summed over the segments.
type Round struct {
	Seconds, Unpack, Rebuild, Pack float64
	RowsPurged                     int
}

// Baseline describes a run of Pinot's own purge, which drops the rows whose Column prints as Value.
type Baseline struct {
	Column, Value   string
	Threads, Rounds int
	OutDir          string
	Segments        []string
}

// Purge runs Pinot's own purge, and times each round. The first round warms the JVM.
func (j *Judge) Purge(table string, b Baseline) ([]Round, error) {
	args := []string{"purge", table, b.Column, b.Value, strconv.Itoa(b.Threads), strconv.Itoa(b.Rounds), b.OutDir}
	reply, err := ask[struct{ Rounds []Round }](j, append(args, b.Segments...)...)
	return reply.Rounds, err
}
