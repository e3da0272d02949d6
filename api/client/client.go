// Package client is the Go client of a scheduler's REST API. A refusal or failure that the scheduler reports is an
// *api.Error.
//
//	scheduler, err := client.New("http://localhost:8090", token)
//	name, err := scheduler.Execute(ctx, tasks.Request{Table: "spans", Configs: configs})
//	status, err := scheduler.Wait(ctx, name, nil)
package client

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/receipt"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// The pace at which Wait asks: quickly at first, as most purges are short.
const (
	firstPoll   = 50 * time.Millisecond
	slowestPoll = time.Second
)

// Client talks to one scheduler. It is safe for concurrent use.
type Client struct {
	// HTTP sends the requests. It follows no redirect, which would turn a POST into a GET.
	HTTP *http.Client
	// Patience is how long Wait and WaitDrop bear a scheduler that does not answer, as during a restart.
	Patience time.Duration

	base  *url.URL
	token string
}

// New makes a client. The token may be empty.
func New(address, token string) (*Client, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, table.Refuse("scheduler-url", "the scheduler's address must be a URL such as http://localhost:8090")
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{HTTP: &http.Client{CheckRedirect: stay}, Patience: 2 * time.Minute, base: base, token: token}, nil
}

// Tables names the tables that can be purged.
func (c *Client) Tables(ctx context.Context) ([]string, error) {
	reply, err := call[api.TableNames](ctx, c, get("tables"))
	return reply.Tables, err
}

// Describe gives a table's columns and indexes: two entries for a hybrid table, otherwise one.
func (c *Client) Describe(ctx context.Context, name string) ([]api.TableInfo, error) {
	return call[[]api.TableInfo](ctx, c, get("tables", name))
}

// Count gives the rows that a request matches.
func (c *Client) Count(ctx context.Context, request tasks.Request) (int64, error) {
	reply, err := call[struct{ MatchingRows *int64 }](ctx, c, post(request.Configs, "tables", request.Table, "count"))
	if err != nil || reply.MatchingRows == nil {
		return 0, cmp.Or(err, errNotOurs)
	}
	return *reply.MatchingRows, nil
}

// DryRun validates and prices a request.
func (c *Client) DryRun(ctx context.Context, request tasks.Request, verbose bool) (*api.DryRunReply, error) {
	asked := post(request.Configs, "tasks", tasks.TaskType, request.Table, "dryRun").with("verbose", strconv.FormatBool(verbose))
	reply, err := call[*api.DryRunReply](ctx, c, asked)
	if err == nil && (reply == nil || reply.Plan == nil) {
		return nil, errNotOurs
	}
	return reply, err
}

// Execute starts a purge and returns its name. A request without a name is given one here, so that the name is known
// even beside an error: unless that is a refusal, the task may have started.
func (c *Client) Execute(ctx context.Context, request tasks.Request) (name string, err error) {
	if name = request.Name; name == "" {
		name = uuid.NewString()
	}
	started, err := call[map[string]string](ctx, c, post(api.ExecuteRequest{
		TaskType: tasks.TaskType, TableName: request.Table, TaskName: name, TaskConfigs: request.Configs, RequestedBy: request.RequestedBy,
	}, "tasks", "execute"))
	if err != nil {
		return name, err
	}
	for _, fullName := range started {
		return fullName, nil
	}
	return name, tasks.ErrNothingToDo
}

// Status reports one task.
func (c *Client) Status(ctx context.Context, name string) (*tasks.Status, error) {
	asked := get("purges", name)
	asked.conflictIsReply = true
	return c.status(ctx, asked)
}

// Tasks reports the tasks on a table, or with no name all tasks, oldest first.
func (c *Client) Tasks(ctx context.Context, tableName string) ([]*tasks.Status, error) {
	return call[[]*tasks.Status](ctx, c, get("purges").with("table", tableName))
}

// Wait returns a task's status once it has ended. It shows each status on the way to the observer, if there is one.
func (c *Client) Wait(ctx context.Context, name string, observe func(*tasks.Status)) (*tasks.Status, error) {
	return poll(ctx, c.Patience, name, c.Status, func(status *tasks.Status) bool {
		if observe != nil {
			observe(status)
		}
		return status.State.Final()
	})
}

// poll asks after a name until an answer is the last. It bears passing failures for as long as patience.
func poll[T any](ctx context.Context, patience time.Duration, name string, ask func(context.Context, string) (*T, error), isLast func(*T) bool) (*T, error) {
	answered := time.Now()
	for pause := firstPoll; ; pause = min(pause*5/4, slowestPoll) {
		asking, stop := context.WithTimeout(ctx, patience)
		answer, err := ask(asking, name)
		stop()
		switch {
		case err == nil:
			if answered = time.Now(); isLast(answer) {
				return answer, nil
			}
		case !passing(err) || time.Since(answered) > patience:
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}

func passing(err error) bool {
	reply, answered := errors.AsType[*api.Error](err)
	return !answered || !reply.Refused() || reply.Code == http.StatusTooManyRequests
}

// Cancel ends a task for good.
func (c *Client) Cancel(ctx context.Context, name string) (*tasks.Status, error) {
	return c.status(ctx, post(nil, "purges", name, "cancel"))
}

// Resume takes up a failed task where it stopped. If maxRows is above 0, it replaces the task's bound on rows.
func (c *Client) Resume(ctx context.Context, name string, maxRows int64) (*tasks.Status, error) {
	asked := post(nil, "purges", name, "resume")
	if maxRows > 0 {
		asked = asked.with("maxRows", strconv.FormatInt(maxRows, 10))
	}
	return c.status(ctx, asked)
}

func (c *Client) status(ctx context.Context, asked request) (*tasks.Status, error) {
	status, err := call[tasks.Status](ctx, c, asked)
	if err == nil && status.State == "" {
		err = errNotOurs
	}
	if err != nil {
		return nil, err
	}
	return &status, nil
}

// Receipt gives an ended task's receipt.
func (c *Client) Receipt(ctx context.Context, name string) (*receipt.Receipt, error) {
	data, err := c.send(ctx, get("purges", name, "receipt"))
	if err != nil {
		return nil, err
	}
	return receipt.Parse(data)
}

// CheckReceipt reports whether a receipt is for the request that chose rows with these configs.
func (c *Client) CheckReceipt(ctx context.Context, filed *receipt.Receipt, configs taskconfig.Configs) (bool, error) {
	reply, err := call[api.CheckReply](ctx, c, post(api.CheckRequest{Receipt: filed, TaskConfigs: configs}, "receipts", "check"))
	return reply.Matches, err
}
