package client

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/google/uuid"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// PlanDrop is a drop's dry run.
func (c *Client) PlanDrop(ctx context.Context, asked tasks.DropRequest) (*table.DropPlan, error) {
	plan, err := call[table.DropPlan](ctx, c, get("tables", asked.Table, "drop").with("purgeRequested", strconv.FormatBool(asked.Purge)))
	if err != nil || plan.Format == 0 {
		return nil, cmp.Or(err, errNotOurs)
	}
	return &plan, nil
}

// Drop drops a lake table, and returns the drop's name: also beside an error, as unless that is a refusal the drop may
// have started. Files may still be left, which WaitDrop tells.
func (c *Client) Drop(ctx context.Context, asked tasks.DropRequest) (name string, err error) {
	name = cmp.Or(asked.Name, tasks.DropPrefix+uuid.NewString())
	_, err = c.send(ctx, request{method: http.MethodDelete, path: []string{"tables", asked.Table}, query: url.Values{
		"purgeRequested": {strconv.FormatBool(asked.Purge)}, "taskName": {name}, "identity": {asked.Identity},
	}})
	return name, err
}

// DropStatus reports one drop.
func (c *Client) DropStatus(ctx context.Context, name string) (*tasks.DropStatus, error) {
	return c.dropStatus(ctx, get("drops", name))
}

// ResumeDrop takes up a stopped drop.
func (c *Client) ResumeDrop(ctx context.Context, name string) (*tasks.DropStatus, error) {
	return c.dropStatus(ctx, post(nil, "drops", name, "resume"))
}

func (c *Client) dropStatus(ctx context.Context, asked request) (*tasks.DropStatus, error) {
	status, err := call[tasks.DropStatus](ctx, c, asked)
	if err != nil || status.State == "" {
		return nil, cmp.Or(err, errNotOurs)
	}
	return &status, nil
}

// Drops reports every drop, oldest first.
func (c *Client) Drops(ctx context.Context) ([]*tasks.DropStatus, error) {
	return call[[]*tasks.DropStatus](ctx, c, get("drops"))
}

// WaitDrop returns a drop's status once it has ended. It bears a scheduler that does not answer for Patience.
func (c *Client) WaitDrop(ctx context.Context, name string) (*tasks.DropStatus, error) {
	return poll(ctx, c.Patience, name, c.DropStatus, func(status *tasks.DropStatus) bool { return status.State != tasks.InProgress })
}

// Register stores a lake table's settings, in place of any earlier ones.
func (c *Client) Register(ctx context.Context, name string, configs taskconfig.Configs) (*tasks.LakeStatus, error) {
	return call[*tasks.LakeStatus](ctx, c, post(configs, "tables", name, "registration"))
}

// Registration reports a registered table's settings and snapshots.
func (c *Client) Registration(ctx context.Context, name string) (*tasks.LakeStatus, error) {
	return call[*tasks.LakeStatus](ctx, c, get("tables", name, "registration"))
}

// Unregister forgets a table's settings. The table is untouched.
func (c *Client) Unregister(ctx context.Context, name string) error {
	_, err := c.send(ctx, request{method: http.MethodDelete, path: []string{"tables", name, "registration"}})
	return err
}

// Sync starts a registered table's next sync, and does not wait for it.
func (c *Client) Sync(ctx context.Context, name string) (*tasks.LakeStatus, error) {
	return call[*tasks.LakeStatus](ctx, c, post(nil, "tables", name, "sync"))
}
