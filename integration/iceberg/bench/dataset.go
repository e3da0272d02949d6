//go:build integration

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/hadoop"
	"github.com/parquet-go/parquet-go"

	"github.com/segpurge/segpurge/lake"
)

const (
	tableName = "db.events"
	// purged lies in the middle of every file's user ids, so that no engine can prune a file.
	purged = "user-0500000"
)

type event struct {
	ID      int64   `parquet:"id,plain,id(1)"`
	User    string  `parquet:"user_id,optional,plain,id(2)"`
	Time    int64   `parquet:"at,optional,plain,timestamp(microsecond),id(3)"`
	Country string  `parquet:"country,optional,dict,id(4)"`
	Amount  float64 `parquet:"amount,optional,plain,id(5)"`
	Page    string  `parquet:"page,optional,dict,id(6)"`
}

var schema = ice.NewSchema(0,
	ice.NestedField{ID: 1, Name: "id", Type: ice.PrimitiveTypes.Int64, Required: true},
	ice.NestedField{ID: 2, Name: "user_id", Type: ice.PrimitiveTypes.String},
	ice.NestedField{ID: 3, Name: "at", Type: ice.PrimitiveTypes.TimestampTz},
	ice.NestedField{ID: 4, Name: "country", Type: ice.PrimitiveTypes.String},
	ice.NestedField{ID: 5, Name: "amount", Type: ice.PrimitiveTypes.Float64},
	ice.NestedField{ID: 6, Name: "page", Type: ice.PrimitiveTypes.String},
)

// dataset is a table of events from a million users, the same for the same sizes.
type dataset struct {
	rows, files, matches, version int
	warehouse                     string
}

func (d dataset) dir() string { return filepath.Join(d.warehouse, "db", "events") }

func (d dataset) isMatch(id int) bool {
	step := d.rows / d.matches
	return id%step == step/2 && id/step < d.matches
}

func (d dataset) create() error {
	ctx := context.Background()
	if err := os.MkdirAll(filepath.Join(d.dir(), "data"), 0o755); err != nil {
		return err
	}
	folders, err := hadoop.NewCatalog("bench", d.warehouse, nil)
	if err != nil {
		return err
	}
	created, err := folders.CreateTable(ctx, catalog.ToIdentifier(tableName), schema,
		catalog.WithProperties(ice.Properties{"format-version": strconv.Itoa(d.version), "write.delete.mode": "merge-on-read"}))
	if err != nil {
		return err
	}
	paths := make([]string, d.files)
	err = lake.Scan(ctx, d.files, func(_ context.Context, i int) error {
		paths[i] = filepath.Join(d.dir(), "data", fmt.Sprintf("%05d.parquet", i))
		return parquet.WriteFile(paths[i], d.events(i), parquet.Compression(&parquet.Zstd), parquet.DataPageVersion(1))
	})
	if err != nil {
		return err
	}
	transaction := created.NewTransaction()
	if err := transaction.AddFiles(ctx, paths, nil, false); err != nil {
		return err
	}
	_, err = transaction.Commit(ctx)
	return err
}

func (d dataset) events(file int) []event {
	const users, start = 1_000_000, 1_700_000_000_000_000
	countries := []string{"BR", "DE", "FR", "GB", "IN", "JP", "NG", "US"}
	random := rand.New(rand.NewPCG(1, uint64(file)))
	var events []event
	for id := file * d.rows / d.files; id < (file+1)*d.rows/d.files; id++ {
		user := purged
		for user == purged && !d.isMatch(id) {
			user = fmt.Sprintf("user-%07d", random.IntN(users))
		}
		events = append(events, event{
			ID: int64(id), User: user, Time: start + int64(id)*1000 + random.Int64N(1000), Country: countries[random.IntN(len(countries))],
			Amount: float64(1+random.IntN(100_000)) / 100, Page: "/products/" + strconv.Itoa(random.IntN(5000)),
		})
	}
	return events
}
