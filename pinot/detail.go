package pinot

import (
	"encoding/json"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

const detailFormat = 1

// unitDetail is what a listing learned from the table's other files, which a minion does not read.
type unitDetail struct {
	Format int `json:"format"`
	// Copy says that another file is the one that Pinot serves, so this one's rows are not counted.
	Copy bool `json:"copy,omitempty"`
	// Superseded says that the segment's stream partition has a later segment.
	Superseded bool `json:"superseded,omitempty"`
	// Defaults are the default null values, in other segments, of the predicate's columns that this one lacks.
	Defaults map[string][]byte `json:"defaults,omitempty"`
}

// encode gives nothing for an ordinary unit.
func (d unitDetail) encode() []byte {
	if !d.Copy && !d.Superseded && len(d.Defaults) == 0 {
		return nil
	}
	d.Format = detailFormat
	return mustJSON(d)
}

// decodeDetails merges the details of a job's requests.
func decodeDetails(work []table.Work) (unitDetail, error) {
	merged := unitDetail{Format: detailFormat}
	for _, w := range work {
		if len(w.Detail) > 0 && (json.Unmarshal(w.Detail, &merged) != nil || merged.Format != detailFormat) {
			return merged, table.Refuse(RuleTableConfig, "the subtask is not in format %d; run the same release and kind of table on schedulers and minions", detailFormat)
		}
	}
	return merged, nil
}

// allowsDelete is false for a stream partition's last segment, without whose offsets the stream would be read again.
func (d unitDetail) allowsDelete(segmentName string) bool {
	_, consumed := ParseStreamName(segmentName)
	return !consumed || d.Superseded
}

func (c *Config) defaultsFor(p *predicate.Predicate, held layout) map[string][]byte {
	defaults := map[string][]byte{}
	for _, column := range p.Columns() {
		if _, ok := held.find(column.Name); !ok {
			if field, ok := c.Field(column.Name); ok {
				defaults[column.Name] = field.Default
			}
		}
	}
	return defaults
}

// config stands in for the config that the segments gave the scheduler, as far as the job's predicates need it.
func (d unitDetail) config(name string, work []table.Work) *Config {
	c := &Config{Name: name, inferred: true}
	for _, w := range work {
		for _, column := range w.Request.Predicate.Columns() {
			c.Fields = append(c.Fields, Field{Column: column, Nullable: true, Default: d.Defaults[column.Name]})
		}
	}
	return c
}

// outcomeDetail lets a scheduler describe a rewritten file without reading it.
type outcomeDetail struct {
	Format int `json:"format"`
	Docs   int `json:"docs"`
}

func mustJSON(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // Our own types always encode.
	}
	return data
}
