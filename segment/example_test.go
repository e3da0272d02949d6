package segment_test

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/stored"
)

func sampleSpec() segment.Spec {
	return segment.Spec{
		Name: "logins_0", Table: "logins", Created: time.UnixMilli(1700000009000), TimeColumn: "time",
		Columns: []segment.ColumnSpec{
			{Name: "time", Type: stored.Timestamp, Values: [][]byte{
				stored.FromLong(1700000001000), stored.FromLong(1700000002000), stored.FromLong(1700000003000),
			}},
			{Name: "user", Type: stored.String, Values: [][]byte{[]byte("bo"), []byte("al"), []byte("bo")}, Encoding: segment.Encoding{Inverted: true}},
		},
	}
}

func openSample() *segment.Segment {
	archive, err := segment.Build(sampleSpec())
	if err != nil {
		log.Fatal(err)
	}
	defer archive.Close()
	s, err := segment.Open(archive.Reader(), "logins_0.tar.gz")
	if err != nil {
		log.Fatal(err)
	}
	return s
}

func ExampleBuild() {
	archive, err := segment.Build(segment.Spec{Name: "scores_0", Table: "scores", Columns: []segment.ColumnSpec{
		{Name: "score", Type: stored.Int, Values: [][]byte{stored.FromInt(7), stored.FromInt(3)}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer archive.Close()
	m, err := segment.ReadMetadata(archive.Reader(), "scores_0.tar.gz")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.Name, m.Docs, stored.Int64(m.Columns[0].Min), stored.Int64(m.Columns[0].Max))
	// Output: scores_0 2 3 7
}

func ExampleSegment_Dump() {
	s := openSample()
	defer s.Close()
	if err := s.Dump(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"time":1700000001000,"user":"bo"}
	// {"time":1700000002000,"user":"al"}
	// {"time":1700000003000,"user":"bo"}
}

func ExampleColumn_Postings() {
	s := openSample()
	defer s.Close()
	users, err := s.Column("user")
	if err != nil {
		log.Fatal(err)
	}
	for id := range users.Cardinality {
		docs, err := users.Postings(id, id)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(string(users.Dictionary().At(id)), docs)
	}
	// Output:
	// al {1}
	// bo {0,2}
}
