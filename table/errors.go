package table

import (
	"errors"
	"fmt"
)

var (
	// ErrNotFound means that no table has the name.
	ErrNotFound = errors.New("table not found")
	// ErrStale means that another writer came first and nothing was changed. The work is planned again.
	ErrStale = errors.New("changed since it was planned")
	// ErrCommitUnknown means that a commit may or may not have taken effect. Nothing may be deleted after it.
	ErrCommitUnknown = errors.New("CommitStateUnknown")
)

// Refusal is an error that trying again cannot cure: a rule forbids the request, or the input is damaged or unknown.
// Any error that is none of this package's is taken to be passing, and is retried a bounded number of times.
type Refusal struct {
	// Rule is a short name in kebab case, such as "upsert-delete-column".
	Rule string
	Err  error
}

// Refuse makes a Refusal, formatting as fmt.Errorf does.
func Refuse(rule, format string, args ...any) *Refusal {
	return &Refusal{Rule: rule, Err: fmt.Errorf(format, args...)}
}

func (r *Refusal) Error() string { return r.Err.Error() + " (rule " + r.Rule + ")" }

func (r *Refusal) Unwrap() error { return r.Err }

// Wait asks for the same call again shortly. It costs no attempt, but the task's wait is bounded.
type Wait struct {
	// Reason is shown to the user.
	Reason string
	// Phase is the task's failurePhase if the wait runs out, such as IS_EV_CONVERGENCE.
	Phase string
}

func (w *Wait) Error() string { return "waiting: " + w.Reason }
