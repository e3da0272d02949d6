package rewrite_test

import (
	"context"
	"log"
	"os"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/rewrite"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/stored"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func openUsers() *segment.Segment {
	archive := must(segment.Build(segment.Spec{Name: "users_0", Table: "users", Columns: []segment.ColumnSpec{
		{Name: "name", Type: stored.String, Values: [][]byte{[]byte("al"), []byte("bo"), []byte("cy")}},
	}}))
	defer archive.Close()
	return must(segment.Open(archive.Reader(), "users_0"))
}

func dump(result *rewrite.Result) {
	s := must(segment.Open(result.Reader(), "users_0"))
	defer s.Close()
	if err := s.Dump(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func ExampleDrop() {
	old := openUsers()
	defer old.Close()
	result := must(rewrite.Drop(context.Background(), old, roaring.BitmapOf(1), rewrite.Options{}))
	defer result.Close()
	dump(result)
	// Output:
	// {"name":"al"}
	// {"name":"cy"}
}

func ExampleApply() {
	old, docs := openUsers(), roaring.BitmapOf(1)
	defer old.Close()
	result := must(rewrite.Apply(context.Background(), old, []rewrite.Edit{
		{Column: "name", Docs: docs, Null: true},
		{Column: "deleted", Docs: docs, Value: stored.FromBool(true), IfAbsent: &rewrite.NewColumn{Type: stored.Boolean}},
	}, rewrite.Options{}))
	defer result.Close()
	dump(result)
	// Output:
	// {"deleted":false,"name":"al"}
	// {"deleted":true,"name":null}
	// {"deleted":false,"name":"cy"}
}
