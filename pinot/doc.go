// Package pinot meets the table contract for Pinot segments.
//
// A Config is a table's config and schema. It says how a server would read a segment, and so which rows match, and it
// purges an open segment. A Catalog applies that to the files of a deep store, with no cluster.
package pinot
