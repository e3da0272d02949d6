package faults

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"
)

// A trial mostly waits, so more run at once than there are cores.
const trialsAtOnce = 12

type silent struct{}

func (silent) Printf(context.Context, string, ...any) {}

func TestMain(m *testing.M) {
	goredis.SetLogger(silent{})
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

func TestBreakingAnyCallKeepsEveryPromise(t *testing.T) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SEGPURGE_SEED"), "1"), 10, 64)
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(seed, 0))
	var total int64
	for _, k := range kinds {
		t.Run(k.name, func(t *testing.T) {
			var struck atomic.Int64
			var trials errgroup.Group
			trials.SetLimit(trialsAtOnce)
			for _, f := range faultsOf(t, k, random) {
				trials.Go(func() error {
					t.Run(fmt.Sprintf("%s %s %d", f.at, f.mode, f.call), func(t *testing.T) {
						// A run may make fewer calls than the one that was counted.
						if try(t, k, f).struck() {
							struck.Add(1)
						}
					})
					return nil
				})
			}
			require.NoError(t, trials.Wait())
			require.Positive(t, struck.Load())
			t.Logf("%d fault points", struck.Load())
			total += struck.Load()
		})
	}
	t.Logf("%d fault points in all, with seed %d", total, seed)
}

// faultsOf counts the calls of a purge that meets no fault, and picks among them for each mode.
func faultsOf(t *testing.T, k kind, random *rand.Rand) (faults []fault) {
	unbroken := try(t, k, fault{})
	for _, at := range k.boundaries {
		calls := unbroken.count(at)
		require.Greater(t, calls, 5, "calls to %s", at)
		t.Logf("%d calls to %s", calls, at)
		for _, how := range []mode{requestLost, replyLost, outage, crash} {
			if how == outage && at == redis {
				continue // No task can end without Redis. To the rest of the fleet, that is a crash.
			}
			for _, call := range random.Perm(calls)[:sampleSize(t, calls)] {
				faults = append(faults, fault{at, call + 1, how})
			}
		}
	}
	return faults
}

func sampleSize(t *testing.T, calls int) int {
	asked := cmp.Or(os.Getenv("SEGPURGE_FAULTS"), "2")
	if asked == "all" {
		return calls
	}
	size, err := strconv.Atoi(asked)
	require.NoError(t, err, "SEGPURGE_FAULTS is all, or how many calls to break in each way")
	return min(size, calls)
}
