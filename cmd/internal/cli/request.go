package cli

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/segpurge/segpurge/cmd/internal/wiring"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// Query are the flags of every command that asks about rows.
type Query struct {
	Rows
	Target
	Set []string `sep:"none" placeholder:"KEY=VALUE" help:"Any other task config, such as table.max.num.tasks=5. May be repeated."`
}

// begin opens the backend, which the caller closes, and drafts the request for it.
func (q *Query) begin(ctx context.Context, out *console, receipts *wiring.Receipts) (backend, *draft, error) {
	d, err := q.draft(ctx, out, q.Options(), q.Scheduler != "")
	if err != nil {
		return nil, nil, err
	}
	d.name(&d.Table, "--table", q.Table)
	if len(q.SourceTable) > 0 {
		d.set(taskconfig.SourceTables, new(strings.Join(q.SourceTable, ",")))
	}
	for _, setting := range q.Set {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return nil, nil, usage("--set takes KEY=VALUE")
		}
		d.set(key, &value)
	}
	if d.err != nil {
		return nil, nil, d.err
	}
	scheduler, err := q.open(ctx, out, receipts)
	if err != nil {
		return nil, nil, err
	}
	if d.Table == "" {
		if d.Table, err = scheduler.OnlyTable(ctx); err != nil {
			return nil, nil, errors.Join(err, scheduler.Close())
		}
	}
	return scheduler, d, nil
}

// Manner are the flags that say how a purge is done, which a plan must know too.
type Manner struct {
	Force            bool    `group:"How" help:"Skip the check that each column of the condition has an index."`
	Erase            bool    `group:"How" help:"On upsert and lake tables, go on from hidden to gone."`
	HistoryRetention *string `group:"How" placeholder:"DURATION" help:"How much lake history --erase must leave, such as 168h or 0s. The default is the table's own setting."`
	ForceCommit      bool    `group:"How" help:"Seal consuming segments that hold matches, instead of waiting for them."`
	MaxRows          *string `group:"How" placeholder:"N" help:"Stop if the purge would remove more rows than this."`
}

func (m *Manner) applyTo(d *draft) {
	d.turnOn(taskconfig.Force, m.Force)
	d.turnOn(taskconfig.Erase, m.Erase)
	d.turnOn(taskconfig.ForceCommit, m.ForceCommit)
	d.set(taskconfig.HistoryRetention, m.HistoryRetention)
	d.set(taskconfig.MaxRows, m.MaxRows)
}

// Pin is the flag that reads a lake table as it was.
type Pin struct {
	Snapshot *string `group:"Which table" placeholder:"ID" help:"Read a lake table at this snapshot or version. For several tables, TABLE=ID pairs with commas."`
}

func (p *Pin) applyTo(d *draft) {
	if p.Snapshot == nil || *p.Snapshot == "" || strings.Contains(*p.Snapshot, "=") {
		d.set(taskconfig.Snapshots, p.Snapshot)
		return
	}
	pair, _ := json.Marshal(map[string]string{d.Table: *p.Snapshot}) // Strings always encode.
	d.set(taskconfig.Snapshots, new(string(pair)))
}
