//go:build integration

package judge_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/internal/fixture"
)

func TestMain(m *testing.M) { judge.Main(m) }

// Other tests trust an empty list of faults, so each kind of wrong purge must be shown to give one.
func TestCompareTableFindsWrongPurges(t *testing.T) {
	table, before := fixture.Path(t, "pinot/tables/spans"), fixture.Path(t, "pinot/store/spans")
	after := fixture.Copy(t, "pinot/store/spans")
	pinot := judge.Shared(t)

	require.NoError(t, os.Remove(filepath.Join(after, "spans_0.tar.gz")))
	require.NoError(t, os.Rename(filepath.Join(after, "spans_1.tar.gz"), filepath.Join(after, "stray")))
	verdict, err := pinot.CompareTable(table, before, after, "userId = 'user-erase-me'")
	require.NoError(t, err)
	require.Equal(t, 20, verdict.Removed)
	require.Subset(t, verdict.Faults, []string{
		"spans_0.tar.gz: is gone, though some rows did not match",
		"spans_2.tar.gz: the CRC is unchanged, so no server would refresh",
		"stray: was not there before",
	})

	verdict, err = pinot.CompareTable(table, before, before, "userId = 'nobody'")
	require.NoError(t, err)
	require.Equal(t, judge.TableVerdict{Untouched: 4}, verdict)

	_, err = pinot.Match(table, filepath.Join(before, "spans_0.tar.gz"), "noSuchColumn = 1")
	require.ErrorIs(t, err, judge.ErrPinot)
}
