//go:build integration

package main

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/bench/dataset"
	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/integration/internal/servers"
	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
	"github.com/segpurge/segpurge/tasks/receipt"
)

func TestMain(m *testing.M) { programs.Main(m) }

// place loads the segments somewhere, and gives the flags and environment that reach them.
type place func(b *testing.B, set dataset.Set) (flags, env []string)

func BenchmarkS3(b *testing.B) {
	againstAFolder(b, func(b *testing.B, set dataset.Set) (flags, env []string) {
		s3 := servers.SharedSeaweedFS(b)
		store := "s3://" + s3.Bucket(b) + "/store"
		s3.Upload(b, set.Store(), store)
		return []string{"--store", store, "--tables", set.Tables(), "--table", set.Shape.Name}, s3.Env()
	})
}

func BenchmarkController(b *testing.B) {
	controller := os.Getenv("PINOT_CONTROLLER_URL")
	require.NotEmpty(b, controller, "run this under integration/tools/pinot-cluster/start")
	againstAFolder(b, func(b *testing.B, set dataset.Set) (flags, env []string) {
		admin := clustertest.NewAdmin(b, controller)
		created := admin.Create(clustertest.DefineAt(b, set.Config()))
		for segment := range set.Segments {
			archive, err := os.ReadFile(set.Archive(segment))
			require.NoError(b, err)
			admin.Push(created, archive)
		}
		admin.AwaitServing(created)
		return []string{"--controller", controller, "--table", created.Raw}, nil
	})
}

func inAFolder(b *testing.B, set dataset.Set) (flags, env []string) {
	store := b.TempDir()
	require.NoError(b, os.CopyFS(store, os.DirFS(set.Store())))
	return []string{"--store", store, "--tables", set.Tables(), "--table", set.Shape.Name}, nil
}

// againstAFolder reports the fastest purge of the spans segments in a place, as a multiple of the fastest in a folder.
func againstAFolder(b *testing.B, elsewhere place) {
	set, err := dataset.BuiltByPinot(judge.Shared(b), dataset.Spans(), 2, spansWork.rows)
	require.NoError(b, err)
	programs.Path(b, "segpurge")
	purge := func(load place) time.Duration {
		flags, env := load(b, set)
		began := time.Now()
		output := programs.Run(b, 0, env, "segpurge", append([]string{"run", "--yes", "--json", "--where", dataset.FewRows}, flags...)...)
		took := time.Since(began)
		filed, err := receipt.Parse([]byte(output))
		require.NoError(b, err)
		require.Len(b, filed.Tables[0].Segments, set.Segments)
		return took
	}
	var here, there []time.Duration
	for b.Loop() {
		here, there = append(here, purge(inAFolder)), append(there, purge(elsewhere))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(slices.Min(there).Seconds(), "s")
	b.ReportMetric(float64(slices.Min(there))/float64(slices.Min(here)), "x-folder")
}
