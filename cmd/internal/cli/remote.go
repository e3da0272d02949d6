package cli

import (
	"context"
	"fmt"
	"maps"
	"strconv"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/api/client"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// remote is a scheduler behind a URL.
type remote struct{ *client.Client }

func (r *remote) Plan(ctx context.Context, request tasks.Request, verbose bool) (*api.DryRunReply, submitter, error) {
	reply, err := r.DryRun(ctx, request, verbose)
	return reply, func(ctx context.Context, maxRows int64) (string, error) {
		if maxRows > 0 {
			request.Configs = maps.Clone(request.Configs)
			request.Configs[taskconfig.MaxRows] = strconv.FormatInt(maxRows, 10)
		}
		name, err := r.Execute(ctx, request)
		if err != nil && !api.ErrorOf(err).Refused() {
			err = fmt.Errorf("the task may have started, so see segpurge status %s: %w", name, err)
		}
		return name, err
	}, err
}

func (r *remote) OnlyTable(ctx context.Context) (string, error) { return "", needTable(ctx, r.Tables) }

func (r *remote) Filed(name string) string {
	return "The scheduler keeps the receipt. For a page to file: segpurge receipt --html " + name
}

func (r *remote) Close() error {
	r.HTTP.CloseIdleConnections()
	return nil
}
