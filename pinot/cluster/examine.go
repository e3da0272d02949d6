package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/table"
)

// findingKey names what one predicate makes of one file under one config. Without a predicate it names the file's notes.
type findingKey struct {
	fileKey
	config    [sha256.Size]byte
	predicate string
}

type finding struct {
	rows  int64
	notes []string
}

func (v *survey) findingKey(name, digest string) findingKey {
	return findingKey{fileKey{v.name.String(), name, v.s.segments[name].CRC}, v.d.digest, digest}
}

// examine counts the true matches wherever the broker's count is only a bound, reading each file once at most.
func (v *survey) examine(ctx context.Context, answers []*answer) error {
	askers := map[string][]*answer{}
	for _, a := range answers {
		for name := range a.counts {
			found, known := v.findings.Get(v.findingKey(name, a.request.Digest))
			switch obstacle := v.obstacle(name); {
			case a.exact:
			case obstacle == table.Consuming:
				if err := v.examineConsuming(ctx, a, name); err != nil {
					return err
				}
			case obstacle != "" || v.isClean(a.request, name):
			case known && a.request.Digest != "":
				a.examined[name] = found.rows
			default:
				askers[name] = append(askers[name], a)
			}
		}
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(v.options.MaxRefreshes)
	for name, answers := range askers {
		group.Go(func() error { return v.examineFile(ctx, name, answers, &mu) })
	}
	return group.Wait()
}

// examineFile holds mu while it writes to the answers.
func (v *survey) examineFile(ctx context.Context, name string, answers []*answer, mu *sync.Mutex) error {
	opened, err := v.fetch(ctx, v.s, name)
	if err != nil {
		return listAgain(err)
	}
	defer opened.Close()
	for _, a := range answers {
		matches, err := v.d.Match(ctx, opened, a.request.Predicate)
		if err != nil {
			return err
		}
		rows := int64(matches.GetCardinality())
		if a.request.Digest != "" {
			v.findings.Add(v.findingKey(name, a.request.Digest), finding{rows: rows})
		}
		mu.Lock()
		a.examined[name] = rows
		mu.Unlock()
	}
	return nil
}

func (v *survey) examineConsuming(ctx context.Context, a *answer, name string) error {
	if a.counts[name] > MaxConsumingRows {
		return nil
	}
	var columns []string
	for _, column := range a.request.Predicate.Columns() {
		columns = append(columns, column.Name)
	}
	rows, err := v.consumingRows(ctx, name, a.clauses, columns)
	if err != nil {
		return err
	}
	matches, err := a.request.Predicate.Eval(ctx, rows)
	if err != nil {
		return fmt.Errorf("segment %s: %w", name, err)
	}
	a.examined[name] = int64(matches.GetCardinality())
	return nil
}

// listAgain turns a lost race into a wait, since a listing has no plan to be stale.
func listAgain(err error) error {
	if errors.Is(err, table.ErrStale) {
		return &table.Wait{Phase: PhaseConvergence, Reason: err.Error()}
	}
	return err
}

// sample reads the smallest file of a request's first plan. What makes a segment impossible to rewrite is mostly true
// of its whole table, and is then refused before any upload.
func (v *survey) sample(ctx context.Context, request table.Request, units []table.Unit) ([]string, error) {
	units = slices.DeleteFunc(slices.Clone(units), func(unit table.Unit) bool { return v.s.segments[unit.Name].Locked })
	if len(units) == 0 || len(request.Clean) > 0 {
		return nil, nil
	}
	name := slices.MinFunc(units, func(a, b table.Unit) int { return cmp.Compare(a.Bytes, b.Bytes) }).Name
	key := v.findingKey(name, "")
	if found, known := v.findings.Get(key); known {
		return found.notes, nil
	}
	opened, err := v.fetch(ctx, v.s, name)
	if err != nil {
		return nil, listAgain(err)
	}
	defer opened.Close()
	notes, err := v.d.CanRewrite(opened)
	if err == nil {
		v.findings.Add(key, finding{notes: notes})
	}
	return notes, err
}
