package rewrite

import (
	"cmp"
	"slices"
	"sync"
)

const (
	// The columns in progress should need at most this share of the unpacked segment, or minRoom if that is more.
	roomDivisor = 4
	minRoom     = 64 << 20
)

// queue hands out a rewrite's steps. The largest go first, so that no core is left alone with one at the end, but not
// together if they would need too much memory.
type queue struct {
	mutex   sync.Mutex
	waiting []step
	// used is what the steps in progress need of the room.
	used, room int64
}

func newQueue(steps []step, unpackedSize int64) *queue {
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(b.size, a.size) })
	return &queue{waiting: steps, room: max(unpackedSize/roomDivisor, minRoom)}
}

// next ends a worker's previous step, and gives it the largest that fits, or else the smallest.
func (q *queue) next(previous step) (s step, ok bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.used -= previous.memory
	if len(q.waiting) == 0 {
		return step{}, false
	}
	i := slices.IndexFunc(q.waiting, func(s step) bool { return q.used == 0 || q.used+s.memory <= q.room })
	if i < 0 {
		i = len(q.waiting) - 1
	}
	s = q.waiting[i]
	q.waiting = slices.Delete(q.waiting, i, i+1)
	q.used += s.memory
	return s, true
}
