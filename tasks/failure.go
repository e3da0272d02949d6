package tasks

import (
	"errors"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

var (
	// ErrNoSuchTask means that no task has the name.
	ErrNoSuchTask = errors.New("no such task")
	// ErrNameInUse means that a task of that name exists. Nothing was started.
	ErrNameInUse = errors.New("a task of that name exists")
	// ErrWrongState means that the task is not in a state that allows the call.
	ErrWrongState = errors.New("the task's state does not allow that")
	// ErrNothingToDo means that the request names a folder with no new key file. Nothing was started.
	ErrNothingToDo = errors.New("no new key file was found")
)

// The rules by which a running task can fail, besides a table's own.
const (
	RuleMaxRows        = "max-rows"
	RuleCommitConflict = "commit-conflict"
	RuleCommitUnknown  = "CommitStateUnknown"
	RuleWaitTimeout    = "wait-timeout"
	RuleSegmentsFailed = "segments-failed"
	RuleCopiesRemain   = "copies-remain"
	RuleGaveUp         = "attempts-exhausted"
)

// The phases in which a task can fail, besides those that a table names in a *table.Wait.
const (
	PhaseListing      = "LISTING"
	PhasePurge        = "PURGE"
	PhaseCommit       = "COMMIT"
	PhaseConsuming    = "CONSUMING_SEGMENTS"
	PhaseConvergence  = "IS_EV_CONVERGENCE"
	PhaseVerification = "VERIFICATION"
	PhaseReceipt      = "RECEIPT"
)

// Failure is why a task gave up on a table.
type Failure struct {
	Phase   string `json:"failurePhase"`
	Rule    string `json:"rule"`
	Message string `json:"error"`
}

// RuleOf names the rule that a request broke, if the error is a refusal. The request then changed nothing.
func RuleOf(err error) (rule string, refused bool) {
	if invalid, ok := errors.AsType[*predicate.Error](err); ok {
		return invalid.Rule, true
	}
	if refusal, ok := errors.AsType[*table.Refusal](err); ok {
		return refusal.Rule, true
	}
	return "", false
}

// finalFailure is the failure for an error that trying again cannot cure, and nil for any other.
func finalFailure(phase string, err error) *Failure {
	if rule, refused := RuleOf(err); refused {
		return &Failure{phase, rule, err.Error()}
	}
	if errors.Is(err, table.ErrNotFound) {
		return &Failure{phase, "table-not-found", err.Error()}
	}
	return nil
}
