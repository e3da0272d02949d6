package tasks

import (
	"cmp"
	"time"
)

const (
	// taskRetention is how long an ended task is listed, and its name stays taken.
	taskRetention = 30 * 24 * time.Hour
	// resumeWindow is how long a failed task keeps its predicate.
	resumeWindow = 72 * time.Hour
	// maxReplans bounds the times in a row that a batch is planned again because another writer committed first.
	maxReplans = 4
	// longestPause caps every backoff.
	longestPause = 30 * time.Second
)

// Policy is how patient schedulers and minions are. A zero field takes its default.
type Policy struct {
	// Attempts bounds the tries of a step that fails with a passing error. The default is 5.
	Attempts int
	// RetryDelay is the pause before the second try, and doubles after each. The default is 1 s.
	RetryDelay time.Duration
	// WaitTimeout bounds each wait for a table, such as for a consuming segment or a replica. The default is 10 min.
	WaitTimeout time.Duration
	// Lease is how long a silent scheduler or minion keeps its work. The default is 15 s.
	Lease time.Duration
}

func (p Policy) withDefaults() Policy {
	return Policy{
		Attempts:    cmp.Or(p.Attempts, 5),
		RetryDelay:  cmp.Or(p.RetryDelay, time.Second),
		WaitTimeout: cmp.Or(p.WaitTimeout, 10*time.Minute),
		Lease:       cmp.Or(p.Lease, 15*time.Second),
	}
}

func (p Policy) backoff(failures int) time.Duration {
	const mostDoublings = 10
	return min(p.RetryDelay<<min(failures-1, mostDoublings), longestPause)
}

// waitStep is the pause before asking again, which grows with the wait so far.
func (p Policy) waitStep(waited time.Duration) time.Duration {
	return min(max(waited/4, p.RetryDelay/10), longestPause)
}

// tick is how often state is read when no signal comes.
func (p Policy) tick() time.Duration { return min(time.Second, p.Lease/4) }
