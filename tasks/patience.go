package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/segpurge/segpurge/table"
)

// patience follows one step through its errors, and decides between waiting, trying again and giving up.
type patience struct {
	Waiting      string    `json:"waiting,omitempty"`
	WaitingSince time.Time `json:"waitingSince,omitzero"`
	RetryAt      time.Time `json:"retryAt,omitzero"`
	// Errors counts the attempts that have gone wrong in a row.
	Errors int `json:"errors,omitempty"`
}

// after sets when to try again, or returns the failure if the step is to be given up.
func (p *patience) after(err error, phase string, policy Policy) *Failure {
	if failure := finalFailure(phase, err); failure != nil {
		return failure
	}
	now := time.Now()
	if wait, ok := errors.AsType[*table.Wait](err); ok {
		if p.WaitingSince.IsZero() {
			p.WaitingSince = now
		}
		waited := now.Sub(p.WaitingSince)
		if waited >= policy.WaitTimeout {
			return &Failure{cmp.Or(wait.Phase, phase), RuleWaitTimeout, fmt.Sprintf("gave up after %s: %s", policy.WaitTimeout, wait.Reason)}
		}
		p.Waiting, p.RetryAt, p.Errors = wait.Reason, now.Add(min(policy.waitStep(waited), policy.WaitTimeout-waited)), 0
		return nil
	}
	p.Errors++
	if p.Errors >= policy.Attempts {
		rule := RuleGaveUp
		if errors.Is(err, table.ErrCommitUnknown) {
			rule = RuleCommitUnknown
		}
		return &Failure{phase, rule, fmt.Sprintf("gave up after %d attempts: %v", p.Errors, err)}
	}
	p.Waiting, p.RetryAt = fmt.Sprintf("trying again after: %v", err), now.Add(policy.backoff(p.Errors))
	return nil
}
