package tasks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/hibiken/asynq"
)

const (
	// Queue is the one asynq queue.
	Queue = "segpurge"
	// subtaskTimeout bounds one rewrite. asynq needs some bound, and its default is too short for a large segment on a slow link.
	subtaskTimeout = 6 * time.Hour
	// minWindow is how many jobs wait on the queue for the first minion to come.
	minWindow = 4
	// reportEvery bounds how often progress is written.
	reportEvery = 100 * time.Millisecond

	queueIsStopped = "the queue is stopped"
	noLiveMinion   = "no minion is alive"
)

// delivery is a queue message. It only points at a job, so that the queue holds no personal data.
type delivery struct {
	Version  int    `json:"version"`
	Table    string `json:"table"`
	Segment  string `json:"segment"`
	Batch    string `json:"batch"`
	Job      int    `json:"job"`
	Delivery int    `json:"delivery"`
}

// feeder keeps a batch's jobs flowing to the minions. It queues little more than they can take at once, so that
// another table's jobs never wait behind a long batch.
type feeder struct {
	*driver
	*progress
	// queue is the batch's own: a client registers the queue's name only once, and a wipe of Redis removes that.
	queue *asynq.Client
	// live are the batch's tasks that are not cancelled.
	live    map[string]*record
	stopped bool
	minions map[string]MinionInfo
	// silentSince is when a delivery was first seen to have left the queue without a minion reporting it.
	silentSince             map[string]time.Time
	looked, audited, posted time.Time
}

func (d *driver) runBatch(ctx context.Context, b *batch) error {
	if b.Sealed.IsZero() {
		p, err := d.store.progress(ctx, b, d.policy)
		if err != nil {
			return err
		}
		f := &feeder{
			driver: d, progress: p, queue: asynq.NewClientFromRedisClient(d.store.client),
			silentSince: map[string]time.Time{}, audited: time.Now(),
		}
		if err := f.feed(ctx); err != nil {
			return err
		}
		if b, err = d.seal(ctx, b); err != nil {
			return err
		}
	}
	return d.settle(ctx, b)
}

func (f *feeder) feed(ctx context.Context) error {
	for {
		// A cancel is read before the events, so that every write that it came too late for is seen.
		if err := f.look(ctx); err != nil {
			return err
		}
		if err := f.catchUp(ctx, f.store); err != nil {
			return err
		}
		if f.drained() {
			return nil
		}
		if err := errors.Join(f.send(ctx), f.audit(ctx), f.post(ctx)); err != nil {
			return err
		}
		if err := pause(ctx, f.wake, reportEvery); err != nil {
			return err
		}
	}
}

// look reads what users and minions may have changed.
func (f *feeder) look(ctx context.Context) error {
	if time.Since(f.looked) < reportEvery {
		return nil
	}
	f.looked = time.Now()
	current, err := loadBatch(ctx, f.store.client, f.Table)
	if err != nil {
		return err
	}
	if current == nil || current.ID != f.ID || !current.Sealed.IsZero() {
		return errBatchClosed
	}
	records, err := loadRecords(ctx, f.store.client, f.progress.Tasks)
	if err != nil {
		return err
	}
	f.live = indexByID(records)
	maps.DeleteFunc(f.live, func(_ string, r *record) bool { return r.Cancelled })
	if f.stopped, err = f.store.stopped(ctx); err != nil {
		return err
	}
	f.minions, err = f.store.minions(ctx)
	return err
}

// drained reports whether nothing more will happen in the batch.
func (f *feeder) drained() bool {
	hopeless := f.hopeless()
	for _, j := range f.jobs {
		if j.result == nil && (j.mayBeWriting() || f.pursues(j, hopeless)) {
			return false
		}
	}
	return true
}

// pursues reports whether a job with no result is still to be run. A hopeless batch only finishes those it has started.
func (f *feeder) pursues(j *jobProgress, hopeless bool) bool {
	return j.wanted(f.live) && (j.delivery > 0 || !hopeless)
}

// hopeless reports whether so many jobs have failed that no new one is started.
func (f *feeder) hopeless() bool {
	failures := 0
	for _, j := range f.jobs {
		if j.result != nil && (j.result.Kind == failed || j.result.Kind == refused) {
			failures++
		}
	}
	return failures >= maxFailedUnits
}

// room is how many more jobs may be queued: two for each worker, and a second's worth at the current pace.
func (f *feeder) room() int {
	window, out := 0, 0
	for _, minion := range f.minions {
		window += 2 * minion.Workers
	}
	recently := time.Now().Add(-time.Second)
	for _, j := range f.jobs {
		switch {
		case j.out:
			out++
		case j.result != nil && j.result.At.After(recently):
			window++
		}
	}
	window = max(window, minWindow)
	if f.MaxInFlight > 0 {
		window = min(window, f.MaxInFlight)
	}
	return window - out
}

func (f *feeder) send(ctx context.Context) error {
	if f.stopped {
		return nil
	}
	var events []event
	room, hopeless, now := f.room(), f.hopeless(), time.Now()
	for _, j := range f.jobs {
		if len(events) < room && j.result == nil && !j.out && !now.Before(j.retryAt) && f.pursues(j, hopeless) {
			events = append(events, event{Kind: sent, Job: j.index, Delivery: j.delivery + 1})
		}
	}
	if len(events) == 0 {
		return nil
	}
	// Recorded first: a message that then fails to reach the queue is found by the audit and sent again.
	if err := f.store.report(ctx, f.ID, events...); err != nil {
		return err
	}
	for _, e := range events {
		j := f.jobs[e.Job]
		message := delivery{stateVersion, f.Table, j.Label, f.ID, j.index, e.Delivery}
		// Retries are ours, as the queue knows neither a cancel nor a write whose reply was lost.
		_, err := f.queue.EnqueueContext(ctx, asynq.NewTask(TaskType, encode(message)), asynq.Queue(Queue), asynq.MaxRetry(0),
			asynq.TaskID(f.messageID(j, e.Delivery)), asynq.Timeout(subtaskTimeout), asynq.Retention(f.config.QueueRetention))
		if err != nil && !errors.Is(err, asynq.ErrTaskIDConflict) {
			return fmt.Errorf("queue a subtask: %w", err)
		}
	}
	f.onQueued()
	return f.catchUp(ctx, f.store)
}

func (f *feeder) messageID(j *jobProgress, delivery int) string {
	return fmt.Sprintf("%s_%d_%d", f.ID, j.index, delivery)
}

// audit gives up on the deliveries that will never be answered, so that they are sent again.
func (f *feeder) audit(ctx context.Context) error {
	if time.Since(f.audited) < f.driver.policy.Lease/4 {
		return nil
	}
	f.audited = time.Now()
	for _, j := range f.jobs {
		if !j.out {
			continue
		}
		loss, err := f.loss(j)
		if err != nil {
			return err
		}
		if loss != "" {
			if err := f.store.report(ctx, f.ID, event{Kind: failed, Job: j.index, Delivery: j.delivery, Message: loss}); err != nil {
				return err
			}
		}
	}
	return nil
}

// loss says how a delivery was lost, if it was. One that is answered meanwhile is unharmed, as its answer comes first.
func (f *feeder) loss(j *jobProgress) (string, error) {
	id := f.messageID(j, j.delivery)
	info, err := f.inspector.GetTaskInfo(Queue, id)
	gone := errors.Is(err, asynq.ErrTaskNotFound) || errors.Is(err, asynq.ErrQueueNotFound)
	if err != nil && !gone {
		return "", fmt.Errorf("look up a subtask in the queue: %w", err)
	}
	_, alive := f.minions[j.minion]
	switch {
	case gone || info.State == asynq.TaskStateArchived || info.State == asynq.TaskStateCompleted:
		return "the queue lost the subtask, or its minion could not report", nil
	case info.State != asynq.TaskStateActive || alive:
		delete(f.silentSince, id)
		return "", nil
	case j.minion != "" && j.begunAt.Before(f.looked):
		return "minion " + j.minion + " stopped answering", nil
	case f.silentSince[id].IsZero():
		f.silentSince[id] = time.Now()
	case time.Since(f.silentSince[id]) > f.driver.policy.Lease:
		return "a minion took the subtask and never began it", nil
	}
	return "", nil
}

// post writes the batch's progress into its tasks.
func (f *feeder) post(ctx context.Context) error {
	if time.Since(f.posted) < reportEvery {
		return nil
	}
	f.posted = time.Now()
	entries, waiting := f.entries(), f.waiting()
	err := f.store.updateBatch(ctx, f.batch, func(_ *batch, c change) error {
		changed := false
		for _, r := range c.records {
			l, now := r.leg(f.Table), tallyOf(entries[r.ID])
			changed = changed || l.InFlight != now || l.Waiting != waiting
			l.InFlight, l.Waiting = now, waiting
		}
		if !changed {
			return errUnchanged
		}
		return nil
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

// waiting says why no job is running, if there is a reason.
func (f *feeder) waiting() string {
	if len(f.minions) == 0 {
		return noLiveMinion
	}
	reason := ""
	for _, j := range f.jobs {
		switch {
		case j.out && j.minion != "":
			return ""
		case j.result == nil && j.note != "":
			reason = j.Label + " will be tried again: " + j.note
		case j.out && reason == "" && time.Since(j.sentAt) > f.driver.policy.Lease/4:
			reason = "every minion is busy"
		}
	}
	return reason
}

func tallyOf(entries []*entry) (sum tally) {
	for _, e := range entries {
		sum.add(e)
	}
	return sum
}
