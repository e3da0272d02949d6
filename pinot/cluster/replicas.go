package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/table"
)

// The phases of a task whose wait ran out.
const (
	// PhaseConvergence is a replica that is not in the state that the controller wants.
	PhaseConvergence = "IS_EV_CONVERGENCE"
	// PhaseReplicas is a replica that serves another file than the controller's.
	PhaseReplicas = "REPLICA_CRC"
	// PhaseTasks is a merge or another of Pinot's own tasks that may bring purged rows back.
	PhaseTasks = "ACTIVE_TASKS"
	// PhaseUploadLock is another upload to the same segment.
	PhaseUploadLock = "UPLOAD_LOCK"
)

const (
	serversAtOnce = 16
	// A server whose failure took slowFailure is not asked again for silentFor.
	slowFailure, silentFor = 2 * time.Second, time.Minute
)

type standing int

const (
	confirmed standing = iota + 1
	// unconverged is not in its ideal state.
	unconverged
	// lagging is online on another file than the controller's.
	lagging
	// silent is online, on a server whose admin port gave no answer.
	silent
)

type replica struct {
	segment, server, crc string
	standing             standing
}

func (r replica) String() string { return r.segment + " on " + r.server }

func (r replica) report() table.Replica {
	return table.Replica{Unit: r.segment, Server: r.server, CRC: r.crc, Confirmed: r.standing == confirmed}
}

// inspect holds every replica of the named segments against the snapshot. It changes nothing.
func (t *Table) inspect(ctx context.Context, s *snapshot, names []string) []replica {
	online := map[string]bool{}
	for _, name := range names {
		for server := range s.ideal[name] {
			if s.external[name][server] == pinotapi.Online {
				online[server] = true
			}
		}
	}
	served := t.servedCRCs(ctx, slices.Collect(maps.Keys(online)))
	var replicas []replica
	for _, name := range names {
		for _, server := range s.servers(name) {
			if s.ideal[name][server] != pinotapi.Stopped {
				replicas = append(replicas, s.judge(name, server, served[server]))
			}
		}
	}
	return replicas
}

// judge takes the server's CRCs, or nil if it gave none.
func (s *snapshot) judge(name, server string, served map[string]string) replica {
	r := replica{segment: name, server: server, crc: served[name]}
	segment, state := s.segments[name], s.external[name][server]
	switch {
	case state != s.ideal[name][server]:
		r.standing = unconverged
	case state == pinotapi.Consuming || !segment.Committed() || segment.BuiltByReplicas():
		r.standing = confirmed // There is no one file to hold it against, and no upload has ever replaced it.
	case served == nil:
		r.standing = silent
	case r.crc == segment.CRC:
		r.standing = confirmed
	default:
		r.standing = lagging
	}
	return r
}

// servedCRCs leaves out the servers that give no answer, whose replicas then count as unconfirmed.
func (t *Table) servedCRCs(ctx context.Context, servers []string) map[string]map[string]string {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(serversAtOnce)
	served := map[string]map[string]string{}
	for _, server := range servers {
		if since, ok := t.silentServers.Get(server); ok && time.Since(since) < silentFor {
			continue
		}
		group.Go(func() error {
			began := time.Now()
			crcs, err := t.client.ServerCRCs(ctx, server, t.name)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				served[server] = crcs
			} else if ctx.Err() == nil && time.Since(began) > slowFailure {
				t.silentServers.Add(server, time.Now())
			}
			return nil
		})
	}
	_ = group.Wait()
	return served
}

func having(replicas []replica, standings ...standing) []replica {
	return slices.DeleteFunc(slices.Clone(replicas), func(r replica) bool { return !slices.Contains(standings, r.standing) })
}

// waitFor names the replicas that are not confirmed, or is nil if all are.
func waitFor(replicas []replica) *table.Wait {
	for _, kind := range []struct {
		standing      standing
		phase, format string
	}{
		{unconverged, PhaseConvergence, "the external view has not reached the ideal state: %s"},
		{lagging, PhaseReplicas, "these replicas still serve an old file: %s"},
		{silent, PhaseReplicas, "these replicas' admin ports do not answer, and no reload has confirmed them: %s"},
	} {
		var names []string
		for _, r := range having(replicas, kind.standing) {
			names = append(names, r.String())
		}
		if names != nil {
			return &table.Wait{Phase: kind.phase, Reason: fmt.Sprintf(kind.format, table.Abridge(names, ", "))}
		}
	}
	return nil
}

// awaitRefresh holds a job until the servers have loaded its upload, so that the bound on jobs also bounds refreshes.
// It proves nothing: Settle does.
func (t *Table) awaitRefresh(ctx context.Context, s *snapshot, name string, segment pinotapi.Segment) {
	ctx, cancel := context.WithTimeout(ctx, t.options.RefreshWait)
	defer cancel()
	s.segments[name] = segment
	for pause := 20 * time.Millisecond; len(having(t.inspect(ctx, s, []string{name}), lagging)) > 0; pause = min(2*pause, time.Second) {
		if sleep(ctx, pause) != nil {
			return
		}
		if now, found, err := t.client.Segment(ctx, t.name, name); err != nil || !found || now.CRC != segment.CRC {
			return
		}
	}
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}
