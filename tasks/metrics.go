package tasks

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const scrapeTimeout = 5 * time.Second

// metrics counts what this scheduler's batches did, and reads from Redis how the whole fleet stands.
type metrics struct {
	store *store

	rows, bytes, stageSeconds, subtasks, conflicts, tasksEnded *prometheus.CounterVec
	queueDepth, oldestWaiting, unverified, minions             *prometheus.Desc
}

func newMetrics(s *store) *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string) *prometheus.Desc { return prometheus.NewDesc(name, help, nil, nil) }
	m := &metrics{
		store:         s,
		rows:          counter("segpurge_rows_purged_total", "Rows purged.", "table"),
		bytes:         counter("segpurge_bytes_total", "Bytes that minions read and wrote.", "table", "direction"),
		stageSeconds:  counter("segpurge_stage_seconds_total", "Time that minions spent in each stage.", "table", "stage"),
		subtasks:      counter("segpurge_rewrites_total", "Jobs on one segment or file, by how they ended.", "table", "result"),
		conflicts:     counter("segpurge_conflicts_total", "Jobs planned again because another writer came first.", "table"),
		tasksEnded:    counter("segpurge_tasks_ended_total", "Tasks that ended, by state.", "state"),
		queueDepth:    gauge("segpurge_queue_depth", "Segments and files that running tasks have left to purge."),
		oldestWaiting: gauge("segpurge_oldest_waiting_request_seconds", "Age of the oldest task that has not ended, counted from the end of its hold."),
		unverified:    gauge("segpurge_unverified_replicas", "Replicas that running or resumable tasks have not confirmed."),
		minions:       gauge("segpurge_minions", "Live minions."),
	}
	for state := range results {
		m.tasksEnded.WithLabelValues(string(state)) // A series that starts at 0 shows its first rise.
	}
	return m
}

// Collector gives the segpurge_* series, to be registered with Prometheus.
func (s *Scheduler) Collector() prometheus.Collector { return s.metrics }

func (m *metrics) observe(p *progress) {
	conflicts := m.conflicts.WithLabelValues(p.Table)
	for _, j := range p.jobs {
		if j.result == nil {
			continue
		}
		m.subtasks.WithLabelValues(p.Table, string(j.result.Kind)).Inc()
		if j.result.Kind == stale {
			conflicts.Inc()
		}
		if !j.purged() {
			continue
		}
		outcome := j.result.Outcome
		for _, rows := range outcome.Rows {
			m.rows.WithLabelValues(p.Table).Add(float64(rows))
		}
		m.bytes.WithLabelValues(p.Table, "read").Add(float64(outcome.BytesRead))
		m.bytes.WithLabelValues(p.Table, "written").Add(float64(outcome.BytesWritten))
		for stage, took := range outcome.Timings {
			m.stageSeconds.WithLabelValues(p.Table, stage).Add(max(took.Seconds(), 0))
		}
	}
}

func (m *metrics) counters() []*prometheus.CounterVec {
	return []*prometheus.CounterVec{m.rows, m.bytes, m.stageSeconds, m.subtasks, m.conflicts, m.tasksEnded}
}

// Describe is part of prometheus.Collector.
func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, counter := range m.counters() {
		counter.Describe(out)
	}
	for _, gauge := range []*prometheus.Desc{m.queueDepth, m.oldestWaiting, m.unverified, m.minions} {
		out <- gauge
	}
}

// Collect is part of prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	for _, counter := range m.counters() {
		counter.Collect(out)
	}
	ctx, stop := context.WithTimeout(context.Background(), scrapeTimeout)
	defer stop()
	gauges, err := m.gauges(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(m.queueDepth, err)
	}
	for gauge, value := range gauges {
		out <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value)
	}
}

func (m *metrics) gauges(ctx context.Context) (map[*prometheus.Desc]float64, error) {
	records, err := m.store.members(ctx, allKey)
	if err != nil {
		return nil, err
	}
	minions, err := m.store.minions(ctx)
	if err != nil {
		return nil, err
	}
	var depth, oldest, unverified float64
	for _, r := range records {
		running := r.Ended == "" && r.Standing == nil && !r.Cancelled
		if running {
			depth += float64(statusOf(r, false).SegmentsLeft)
			oldest = max(oldest, min(time.Since(r.Created), time.Since(r.NotBefore)).Seconds())
		}
		for _, l := range r.Legs {
			if running || r.resumable() {
				unverified += float64(l.Unconfirmed)
			}
		}
	}
	return map[*prometheus.Desc]float64{m.queueDepth: depth, m.oldestWaiting: oldest, m.unverified: unverified, m.minions: float64(len(minions))}, nil
}
