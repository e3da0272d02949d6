package rewrite

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLargeColumnsTakeTurns(t *testing.T) {
	const room = minRoom
	q := newQueue([]step{
		{column: "small", size: 1, memory: room / 8}, {column: "huge", size: 9, memory: 2 * room}, {column: "middling", size: 3, memory: room / 4},
		{column: "large", size: 7, memory: room * 3 / 4}, {column: "as large", size: 6, memory: room * 3 / 4},
	}, 0)
	next := func(previous step, want string) step {
		s, ok := q.next(previous)
		require.Equal(t, want, s.column)
		require.Equal(t, want != "", ok)
		return s
	}
	first, second := next(step{}, "huge"), next(step{}, "small")
	first = next(first, "large")
	second = next(second, "middling")
	next(next(first, "as large"), "")
	next(second, "")
}
