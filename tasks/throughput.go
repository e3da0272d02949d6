package tasks

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	throughputKey = keyPrefix + "throughput"
	// These stand in until a table has been purged once. docs/performance.md has the measurements.
	benchmarkBytesPerSecond = 40e6
	benchmarkOverhead       = 5 * time.Millisecond
)

// pace is what the last batch on a table cost its workers.
type pace struct {
	Bytes int64         `json:"bytes"`
	Busy  time.Duration `json:"busy"`
}

func recordThroughput(ctx context.Context, pipe redis.Pipeliner, p *progress) {
	var measured pace
	for _, j := range p.jobs {
		if j.purged() && j.result.Minion == j.minion && j.result.At.After(j.begunAt) {
			measured = pace{measured.Bytes + j.Bytes, measured.Busy + j.result.At.Sub(j.begunAt)}
		}
	}
	if measured.Bytes > 0 {
		pipe.HSet(ctx, throughputKey, p.Table, encode(measured))
	}
}

// workerTime estimates how long one worker would take over the work, and says whether this table's own pace is known.
func (s *store) workerTime(ctx context.Context, table string, work amount) (estimate time.Duration, measured bool, err error) {
	text, err := optional(s.client.HGet(ctx, throughputKey, table))
	if err != nil {
		return 0, false, err
	}
	if text == "" {
		moving := time.Duration(float64(work.Bytes) / benchmarkBytesPerSecond * float64(time.Second))
		return moving + time.Duration(work.Units)*benchmarkOverhead, false, nil
	}
	last, err := decode[pace](text)
	if err != nil {
		return 0, false, err
	}
	return time.Duration(float64(last.Busy) * float64(work.Bytes) / float64(last.Bytes)), true, nil
}
