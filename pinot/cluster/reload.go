package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
)

// maxReloadBackoff bounds the doublings of the pause between two reloads of one file.
const maxReloadBackoff = 5

// fileKey names one version of a segment.
type fileKey struct{ table, segment, crc string }

// repair is the reloads of one version. Forgetting it costs only another reload.
type repair struct {
	// due is when the next reload may begin.
	due   time.Time
	tries int
	job   string
	// done says that the controller saw every replica load the file.
	done bool
}

// reconcile reloads the segments whose replicas lag, and those that only a reload can confirm. It marks as confirmed the
// silent replicas of a reload that succeeded.
func (t *Table) reconcile(ctx context.Context, s *snapshot, replicas []replica) error {
	var names []string
	doubted := map[string][]*replica{}
	for i, r := range replicas {
		if r.standing == lagging || r.standing == silent {
			if doubted[r.segment] == nil {
				names = append(names, r.segment)
			}
			doubted[r.segment] = append(doubted[r.segment], &replicas[i])
		}
	}
	running := 0
	for _, name := range names {
		if running == t.options.MaxRefreshes {
			break
		}
		state, err := t.repair(ctx, s, name, doubted[name])
		if err != nil {
			return fmt.Errorf("reload %s: %w", name, err)
		}
		if state.job != "" {
			running++
		}
		for _, r := range doubted[name] {
			if state.done && r.standing == silent {
				r.standing, r.crc = confirmed, s.segments[name].CRC
			}
		}
	}
	return nil
}

// repair takes one step: it reads the running reload, or begins one that is due.
func (t *Table) repair(ctx context.Context, s *snapshot, name string, doubted []*replica) (repair, error) {
	lags := false
	for _, r := range doubted {
		lags = lags || r.standing == lagging
	}
	key := fileKey{t.name.String(), name, s.segments[name].CRC}
	state, known := t.repairs.Get(key)
	defer func() { t.repairs.Add(key, state) }()
	if !known && lags {
		state.due = time.Now().Add(t.options.RefreshWait) // The server may still be loading the file.
	}
	if state.job != "" {
		status, err := t.client.ReloadStatus(ctx, state.job)
		if err != nil && !pinotapi.IsNotFound(err) {
			return state, err
		}
		if state.done = status.Done() && status.Total >= len(doubted); state.done || status.Failed > 0 || err != nil {
			state.job = ""
		}
	}
	if (state.done && !lags) || time.Now().Before(state.due) {
		return state, nil
	}
	job, err := t.client.Reload(ctx, t.name, name)
	if pinotapi.IsNotFound(err) {
		return state, nil
	}
	if err == nil {
		state.tries++
		state.job, state.done = job, false
		state.due = time.Now().Add(t.options.RefreshWait << min(state.tries, maxReloadBackoff))
	}
	return state, err
}
