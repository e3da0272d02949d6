package pinot

import (
	"context"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/table"
)

// Mark is Purge for an upsert table, which is refused.
func (c *Config) Mark(context.Context, *segment.Segment, table.Job) (*Purged, error) {
	return nil, c.refuseUpsert()
}

// UpsertCopies are the copies that a purge of an upsert table leaves.
func (c *Config) UpsertCopies(table.Request) []table.Copy { return nil }

func (t *storeTable) listUpsert(_ context.Context, s scope, _ []table.Request) ([]table.Listing, error) {
	return nil, s.refuseUpsert()
}
