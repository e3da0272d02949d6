package upsert

import (
	"cmp"
	"errors"
	"maps"
	"math/big"
	"reflect"
	"slices"
)

// Ledger gathers the versions of keys for one request. Its zero value is ready, and it is not safe for concurrent use.
type Ledger struct {
	keys  map[scopedKey][]Version
	types []reflect.Type
}

type scopedKey struct{ partition, key string }

// ErrComparison means that two versions cannot be put in order.
var ErrComparison = errors.New("the comparison values of two rows differ in number or type")

// Add records a version, once, under any bytes that are equal for equal primary keys. It keeps v.Comparison.
func (l *Ledger) Add(key []byte, v Version) error {
	if l.keys == nil {
		l.keys, l.types = map[scopedKey][]Version{}, make([]reflect.Type, len(v.Comparison))
	}
	if len(v.Comparison) != len(l.types) {
		return ErrComparison
	}
	for i, value := range v.Comparison {
		switch value.(type) {
		case nil:
		case int64, float64, string, []byte, *big.Rat:
			if l.types[i] == nil {
				l.types[i] = reflect.TypeOf(value)
			} else if l.types[i] != reflect.TypeOf(value) {
				return ErrComparison
			}
		default:
			return ErrComparison
		}
	}
	scoped := scopedKey{v.Segment.Partition, string(key)}
	l.keys[scoped] = append(l.keys[scoped], v)
	return nil
}

// Step is a request's work on one segment.
type Step struct {
	Segment *Segment
	// Keys counts the keys whose visible row is here and matches. Over all steps, it is what a query would count.
	Keys int64
	// Marks is what may be written now. Rows that must wait for other segments are in a later plan.
	Marks Marks
	// Deferred says that the segment is best left until the steps that are not deferred are done, and planned again.
	// A plan that has steps always has one that is not deferred.
	Deferred bool

	waits, isAwaited bool
}

// Plan gives a step for each segment with a row left to mark or, if erase is set, to blank, in order of name. It is
// empty when the request is done. Two rounds of steps finish a table that nothing else changes.
func (l *Ledger) Plan(erase bool) []Step {
	p := planner{erase: erase, steps: map[*Segment]*Step{}}
	for _, versions := range l.keys {
		p.planKey(versions)
	}
	var steps []Step
	for _, step := range slices.SortedFunc(maps.Values(p.steps), func(a, b *Step) int { return cmp.Compare(a.Segment.Name, b.Segment.Name) }) {
		// A segment that must be written later anyway is written now only if another waits for it.
		step.Deferred = step.waits && !step.isAwaited
		steps = append(steps, *step)
	}
	return steps
}

type planner struct {
	erase bool
	steps map[*Segment]*Step
}

func (p *planner) isPending(v *Version) bool { return !v.Marked || p.erase && !v.Erased }

func (p *planner) step(s *Segment) *Step {
	if p.steps[s] == nil {
		p.steps[s] = &Step{Segment: s, Marks: newMarks()}
	}
	return p.steps[s]
}

func (p *planner) planKey(versions []Version) {
	current := &versions[0]
	for i := range versions {
		if v := &versions[i]; cmp.Or(v.compare(current), settleTie(v, current)) > 0 {
			current = v
		}
	}
	// Where servers may differ on which version is current, the key goes only if none would keep it.
	doomed := current.Matches
	for i := range versions {
		doomed = doomed && (versions[i].Matches || versions[i].Marked || versions[i].compare(current) < 0)
	}
	waits := false
	for i := range versions {
		if v := &versions[i]; v != current && (doomed || v.Matches) && p.isPending(v) {
			step := p.step(v.Segment)
			step.Marks.Docs.Add(v.Doc)
			if doomed && v.Segment != current.Segment && p.isPending(current) {
				waits, step.isAwaited = true, true
			}
		}
	}
	if current.Matches && p.isPending(current) {
		p.step(current.Segment).addCurrent(current, waits)
	}
}

// settleTie prefers the version with the most left to do, so that a half-done key keeps its current version.
func settleTie(v, w *Version) int {
	return cmp.Or(compareBools(w.Marked, v.Marked), compareBools(w.Erased, v.Erased), cmp.Compare(v.Segment.Name, w.Segment.Name))
}

func (s *Step) addCurrent(current *Version, waits bool) {
	visible := !current.Marked && !current.Segment.Copy
	if visible {
		s.Keys++
	}
	if s.waits = s.waits || waits; waits {
		return
	}
	if s.Marks.Docs.Add(current.Doc); visible {
		s.Marks.Visible.Add(current.Doc)
	}
}
