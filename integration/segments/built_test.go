//go:build integration

package segments

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/bench/dataset"
	"github.com/segpurge/segpurge/integration/internal/judge"
)

// TestOurBuilder gives the same rows to our builder and to Pinot's.
func TestOurBuilder(t *testing.T) {
	const rows = 2500
	t.Setenv(dataset.CacheVariable, t.TempDir())
	pinot := judge.Shared(t)
	for _, shape := range []dataset.Shape{dataset.Spans(), dataset.Wide()} {
		t.Run(shape.Name, func(t *testing.T) {
			ours, err := dataset.Built(shape, 1, rows)
			require.NoError(t, err)
			theirs, err := dataset.BuiltByPinot(pinot, shape, 1, rows)
			require.NoError(t, err)

			want, err := pinot.Check(theirs.Config(), theirs.Archive(0))
			require.NoError(t, err)
			got, err := pinot.Check(ours.Config(), ours.Archive(0))
			require.NoError(t, err)
			require.Empty(t, got.Faults)
			require.Equal(t, want.Indexes, got.Indexes)
			require.Equal(t, dump(t, theirs.Archive(0)), dump(t, ours.Archive(0)))
			requireSameDump(t, ours.Config(), ours.Archive(0))
			requireSameAnswers(t, ours.Config(), theirs.Archive(0), ours.Archive(0), []string{dataset.FewRows, shape.HalfRows}, nil)

			purgeAndCompare(t, ours.Config(), ours.Archive(0), scattered.docs(rows))
		})
	}
}
