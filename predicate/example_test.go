package predicate_test

import (
	"context"
	"fmt"
	"log"

	"github.com/segpurge/segpurge/predicate"
)

var people = predicate.Schema{Columns: []predicate.Column{
	{Name: "userId", Type: predicate.String},
	{Name: "age", Type: predicate.Int},
}}

func ExampleParse() {
	p, err := predicate.Parse("NOT age >= 18", people)
	if err != nil {
		log.Fatal(err)
	}
	rows, err := p.Eval(context.Background(), predicate.Memory{{"age": 17}, {"age": 40}, {"age": nil}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rows)
	fmt.Println(p.Shape())
	fmt.Println(p.BrokerSQL().Clauses[0])
	// Output:
	// {0}
	// NOT (age >= ?)
	// ("age" IS NOT NULL AND NOT ("age" >= 18))
}

func ExampleError() {
	_, err := predicate.Parse("age > 1 AND usrId = 'u1'", people)
	fmt.Println(err)
	// Output: the table has no column "usrId"; did you mean "userId"? (at byte 12, rule unknown-column)
}

func ExampleKeys() {
	keys, err := predicate.NewKeys(people, []string{"userId", "age"})
	if err != nil {
		log.Fatal(err)
	}
	if err := keys.AddText([]byte("u1"), []byte("30")); err != nil {
		log.Fatal(err)
	}
	rows, err := keys.Predicate().Eval(context.Background(), predicate.Memory{{"userId": "u1", "age": 31}, {"userId": "u1", "age": 30}})
	fmt.Println(rows, err)
	// Output: {1} <nil>
}
