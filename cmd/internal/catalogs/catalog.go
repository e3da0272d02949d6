// Package catalogs makes one table.Catalog of a Pinot source and any number of lake locations.
//
// Each member has a label, by default its kind, and label:name names a table of that member. A bare name is looked for
// in every member, and refused if two have it. With several members a lake table's canonical name carries its label,
// and a Pinot table's does not. No name depends on the members' order, so schedulers and minions agree on them.
package catalogs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/segpurge/segpurge/table"
)

// Member is one place that holds tables.
type Member struct {
	table.Catalog
	Kind  table.Kind
	Label string

	opened atomic.Bool
}

// Catalog is its members' tables together.
type Catalog struct {
	members []*Member
	// owners remembers which member has a canonical name, where several share a label.
	owners sync.Map
}

// New combines members, of which at most one is Pinot.
func New(members ...*Member) *Catalog { return &Catalog{members: members} }

// Members gives the places that were combined.
func (c *Catalog) Members() []*Member { return c.members }

func (c *Catalog) canonical(m *Member, names []string) []string {
	if len(c.members) == 1 || m.Kind == table.Pinot {
		return names
	}
	labelled := make([]string, len(names))
	for i, name := range names {
		labelled[i] = m.Label + ":" + name
	}
	return labelled
}

// candidates gives the members that a name's label chooses, and the name without it. With no label it chooses all.
func (c *Catalog) candidates(name string) (members []*Member, bare string, labelled bool) {
	label, bare, hasLabel := strings.Cut(name, ":")
	members = slices.DeleteFunc(slices.Clone(c.members), func(m *Member) bool { return m.Label != label })
	if hasLabel && len(members) > 0 {
		return members, bare, true
	}
	return c.members, name, false
}

// Tables names every member's tables.
func (c *Catalog) Tables(ctx context.Context) ([]string, error) {
	var all []string
	for _, m := range c.members {
		names, err := m.Tables(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, c.canonical(m, names)...)
	}
	return all, nil
}

// Resolve finds the one member that has a table.
func (c *Catalog) Resolve(ctx context.Context, name string) ([]string, error) {
	members, bare, _ := c.candidates(name)
	owner, names, err := findOwner(ctx, members, bare)
	if err != nil {
		return nil, err
	}
	return c.canonical(owner, names), nil
}

// findOwner fails if any member cannot say, as that one might have a table of the name too.
func findOwner(ctx context.Context, members []*Member, name string) (owner *Member, names []string, err error) {
	var absent []error
	for _, m := range members {
		found, err := m.Resolve(ctx, name)
		switch {
		case errors.Is(err, table.ErrNotFound):
			absent = append(absent, err)
		case err != nil:
			return nil, nil, err
		case owner != nil:
			return nil, nil, ambiguous(name, owner, m)
		default:
			owner, names = m, found
		}
	}
	if owner == nil && len(absent) == 0 {
		return nil, nil, table.ErrNotFound
	}
	if owner == nil {
		return nil, nil, errors.Join(absent...)
	}
	return owner, names, nil
}

func ambiguous(name string, a, b *Member) error {
	const rule = "ambiguous-table"
	if a.Label == b.Label {
		return table.Refuse(rule, "two locations labelled %s have a table %q: label them apart, as in --%s old=LOCATION", a.Label, name, b.Kind)
	}
	return table.Refuse(rule, "two places have a table %q: write %s:%s or %s:%s", name, a.Label, name, b.Label, name)
}

// Locate gives the member that has a canonical name, and the table's name there.
func (c *Catalog) Locate(ctx context.Context, name string) (*Member, string, error) {
	members, bare, labelled := c.candidates(name)
	if !labelled && len(members) > 1 {
		members = slices.DeleteFunc(slices.Clone(members), func(m *Member) bool { return m.Kind != table.Pinot })
	}
	switch len(members) {
	case 0:
		return nil, "", fmt.Errorf("%w: this process was given no place that could hold %s", table.ErrNotFound, name)
	case 1:
		return members[0], bare, nil
	}
	if owner, known := c.owners.Load(name); known {
		return owner.(*Member), bare, nil
	}
	owner, _, err := findOwner(ctx, members, bare)
	if err == nil {
		c.owners.Store(name, owner)
	}
	return owner, bare, err
}

// Open takes a canonical name.
func (c *Catalog) Open(ctx context.Context, name string) (table.Table, error) {
	owner, bare, err := c.Locate(ctx, name)
	if err != nil {
		return nil, err
	}
	owner.opened.Store(true)
	return owner.Open(ctx, bare)
}

// Unused gives the members of which no table has been opened.
func (c *Catalog) Unused() []*Member {
	return slices.DeleteFunc(slices.Clone(c.members), func(m *Member) bool { return m.opened.Load() })
}

// Sweep removes what crashed processes left half written, in the members that can.
func (c *Catalog) Sweep(ctx context.Context) error {
	var failures []error
	for _, m := range c.members {
		if sweeper, ok := m.Catalog.(interface{ Sweep(context.Context) error }); ok {
			failures = append(failures, sweeper.Sweep(ctx))
		}
	}
	return errors.Join(failures...)
}

// Close closes the members that need it.
func (c *Catalog) Close() error {
	var failures []error
	for _, m := range c.members {
		if closer, ok := m.Catalog.(io.Closer); ok {
			failures = append(failures, closer.Close())
		}
	}
	return errors.Join(failures...)
}
