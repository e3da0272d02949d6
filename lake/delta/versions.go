package delta

import (
	"context"
	"strconv"
)

// Versions gives the newest versions that the log can still replay, oldest first.
func (c *Catalog) Versions(ctx context.Context, most int) ([]string, error) {
	listing, err := c.table.store.listLog(ctx)
	if err != nil {
		return nil, err
	}
	// Every commit after the gap is there, so a replay can start at any checkpoint from the gap on.
	gap := listing.head
	for ; gap >= 0; gap-- {
		if _, ok := listing.commits[gap]; !ok {
			break
		}
	}
	oldest := listing.head
	for _, parts := range listing.checkpoints {
		if parts[0].version >= gap {
			oldest = parts[0].version
		}
	}
	if gap < 0 {
		oldest = 0
	}
	var versions []string
	for version := max(oldest, listing.head-int64(most)+1); version <= listing.head; version++ {
		versions = append(versions, strconv.FormatInt(version, 10))
	}
	return versions, nil
}
