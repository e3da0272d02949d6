package cli

import (
	"context"
	"fmt"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/cmd/internal/report"
)

type planCommand struct {
	Query
	Manner
	Pin
	Verbose bool `help:"Name every segment."`
}

func (c *planCommand) Run(ctx context.Context, out *console) error {
	scheduler, d, err := c.begin(ctx, out, nil)
	if err != nil {
		return err
	}
	defer scheduler.Close()
	c.Manner.applyTo(d)
	if c.Pin.applyTo(d); d.err != nil {
		return d.err
	}
	reply, _, err := scheduler.Plan(ctx, d.Request, c.Verbose)
	if err != nil {
		return err
	}
	return out.answer(reply, report.Plan(reply.Plan))
}

type countCommand struct {
	Query
	Pin
	Force bool `hidden:"" help:"Accepted, so that a plan's flags also do for a count."`
}

func (c *countCommand) Run(ctx context.Context, out *console) error {
	scheduler, d, err := c.begin(ctx, out, nil)
	if err != nil {
		return err
	}
	defer scheduler.Close()
	if c.applyTo(d); d.err != nil {
		return d.err
	}
	rows, err := scheduler.Count(ctx, d.Request)
	if err != nil {
		return err
	}
	return out.answer(api.CountReply{MatchingRows: rows}, fmt.Sprintln(rows))
}
