package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

const (
	orderVersion = 1
	// maxListedSegments bounds the segments that a plan names.
	maxListedSegments = 200
	suffixLength      = 8
)

// order is a planned draft. The plan's page carries it encoded, so that the purge gets the very bytes that were planned.
// It needs no signature: whoever may send it may ask for any purge.
type order struct {
	Version int
	Draft   draft
	// Task is new for each plan, so a name in use means that this order has been sent before.
	Task string
	Rows int64
}

// Encoded is the value of the form field "order".
func (o order) Encoded() string {
	data, _ := json.Marshal(o) // It holds only strings and numbers.
	return base64.RawURLEncoding.EncodeToString(data)
}

// Limit is the task's purge.max.rows, which cannot be 0.
func (o order) Limit() int64 { return max(o.Rows, 1) }

func readOrder(r *http.Request) (o order, err error) {
	data, err := base64.RawURLEncoding.DecodeString(r.PostFormValue("order"))
	if err != nil || json.Unmarshal(data, &o) != nil || o.Version != orderVersion || o.Task == "" {
		return o, refuse("the form holds no plan that this scheduler can read: do the dry run again")
	}
	return o, nil
}

func taskName(d draft) string {
	stem := cmp.Or(d.Ticket, path.Base(d.Table))
	words := strings.FieldsFunc(stem[:min(len(stem), maxLabelBytes)], func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_'
	})
	return strings.Join(append(words, strings.ToLower(rand.Text()[:suffixLength])), "-")
}

// priced is the page of a dry run.
type priced struct {
	*tasks.Plan
	Order order
	// Unit is "segment" or "file".
	Unit      string
	Timelines []*timeline
	// Listed are the segments with the most matches.
	Listed []tasks.PlannedSegment
	// CannotRun is why the request would be refused as a purge.
	CannotRun error
}

func (c *Console) plan(_ http.ResponseWriter, r *http.Request) (*reply, error) {
	f, err := c.formFor(r, readDraft(r))
	if err != nil {
		return c.showForm(r, f, err), nil
	}
	page, err := bounded(c, r, func(ctx context.Context) (*priced, error) { return c.price(ctx, f.draft) })
	if err != nil {
		return c.showForm(r, f, err), nil
	}
	return &reply{page: "plan", Title: "Dry run on " + f.Table, Section: purgeSection, Body: page}, nil
}

func (c *Console) price(ctx context.Context, d draft) (*priced, error) {
	request, err := d.request()
	if err != nil {
		return nil, err
	}
	valid, err := c.Scheduler.Validate(ctx, request)
	if err != nil {
		return nil, err
	}
	plan, err := c.Scheduler.Plan(ctx, valid, true)
	if err != nil {
		return nil, err
	}
	page := &priced{Plan: plan, Order: order{orderVersion, d, taskName(d), plan.Summary.MatchingRows}, Unit: "file", CannotRun: valid.CanPurge()}
	for _, part := range plan.Tables {
		unit := "file"
		if part.Kind == table.Pinot {
			unit, page.Unit = "segment", "segment"
		}
		if drawn := timelineOf(part, unit, plan.Timeline); drawn != nil {
			page.Timelines = append(page.Timelines, drawn)
		}
	}
	slices.SortStableFunc(plan.Segments, func(a, b tasks.PlannedSegment) int { return cmp.Compare(b.Rows, a.Rows) })
	page.Listed = plan.Segments[:min(len(plan.Segments), maxListedSegments)]
	return page, nil
}

func (c *Console) run(_ http.ResponseWriter, r *http.Request) (*reply, error) {
	planned, err := readOrder(r)
	if err != nil {
		return nil, err
	}
	if err := c.submit(r, planned); err != nil && !errors.Is(err, tasks.ErrNameInUse) {
		return &reply{page: "confirm", Title: "Confirm the purge", Section: purgeSection, Body: planned, Problem: c.Guard.Explain(r.Context(), err)}, nil
	}
	return redirect(taskURL(planned.Task)), nil
}

func (c *Console) submit(r *http.Request, planned order) error {
	request, err := planned.Draft.request()
	if err := cmp.Or(err, confirmed(r, planned.Draft.Table)); err != nil {
		return err
	}
	request.Name, request.Configs[taskconfig.MaxRows] = planned.Task, strconv.FormatInt(planned.Limit(), 10)
	request.RequestedBy = cmp.Or(planned.Draft.Requester, "an unnamed user") + " (console, from " + c.Guard.Visitor(r.Context()).Address + ")"
	_, err = bounded(c, r, func(ctx context.Context) (*tasks.Status, error) { return c.Scheduler.Execute(ctx, request) })
	return err
}

func confirmed(r *http.Request, name string) error {
	if strings.TrimSpace(r.PostFormValue("confirm")) != strings.TrimSpace(name) {
		return table.Refuse("not-confirmed", "that is not the table's name, so nothing was started")
	}
	return nil
}
