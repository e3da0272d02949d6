// This program of another module counts the rows of a segment that match a condition on its userId column.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/segment"
)

func main() {
	file, err := os.Open(os.Args[1])
	check(err)
	defer file.Close()
	s, err := segment.Open(file, file.Name())
	check(err)
	defer s.Close()

	var lines bytes.Buffer
	check(s.Dump(&lines))
	var rows predicate.Memory
	for line := range bytes.Lines(lines.Bytes()) {
		var row map[string]any
		check(json.Unmarshal(line, &row))
		rows = append(rows, row)
	}

	where, err := predicate.Parse(os.Args[2], predicate.Schema{Columns: []predicate.Column{{Name: "userId", Type: predicate.String}}})
	check(err)
	matches, err := where.Eval(context.Background(), rows)
	check(err)
	fmt.Printf("%s: %d rows match %s\n", s.Name, matches.GetCardinality(), where.Shape())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
