//go:build integration

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/integration/bench/dataset"
	"github.com/segpurge/segpurge/integration/internal/judge"
)

// workload is two Pinot-built segments of one shape.
type workload struct {
	shape dataset.Shape
	rows  int
	// speedUp is how many times faster than Pinot's purge ours should be.
	speedUp float64
}

var (
	spansWork    = workload{dataset.Spans(), 1_000_000, 20}
	wideWork     = workload{dataset.Wide(), 400_000, 50}
	ordersWork   = workload{shape: dataset.Orders(), rows: 200_000}
	accountsWork = workload{shape: dataset.Accounts(), rows: 200_000}
)

const (
	fewestRows = 1000
	// memoryAllowance is what a process may use beyond 1.5 times the unpacked segments.
	memoryAllowance = 100e6
)

func (w workload) data(b *bench) (dataset.Set, error) {
	return dataset.BuiltByPinot(b.pinot, w.shape, 2, b.scaled(w.rows, fewestRows))
}

// fewRows purges a few rows from each segment, once for all the cases that need the figure.
func (w workload) fewRows(b *bench) (dataset.Set, purge, error) {
	set, err := w.data(b)
	if known, ok := b.few[w.shape.Name]; ok || err != nil {
		return set, known, err
	}
	run, err := b.purge(job{set: set, flags: where(dataset.FewRows), verify: b.compared(dataset.FewRows)})
	if err == nil {
		b.few[w.shape.Name] = run
	}
	return set, run, err
}

func where(sql string, more ...string) []string { return append([]string{"--where", sql}, more...) }

func (w workload) againstPinot(b *bench) ([]result, error) {
	set, ours, err := w.fewRows(b)
	if err != nil {
		return nil, err
	}
	floor, unpacked, err := b.floor(set)
	if err != nil {
		return nil, err
	}
	pinot, err := b.pinotPurge(set, ours.rows)
	if err != nil {
		return nil, err
	}
	packed, err := totalSize(set.Segments, set.Archive)
	if err != nil {
		return nil, err
	}
	return []result{
		timeRatio(describe(set)+": Pinot's time / ours", pinot, ours.Wall, atLeast(w.speedUp)),
		timeRatio("Pinot's time / only unpacking and repacking", pinot, floor, target{}),
		sizeRatio(set.Shape.Name+": archive size, new / old", ours.archiveBytes, packed, atMost(1.10)),
		memoryResult(set, ours, unpacked),
	}, nil
}

func memoryResult(set dataset.Set, run purge, unpacked int64) result {
	return sizeRatio(set.Shape.Name+": peak memory / (1.5 × unpacked + 100 MB)", run.PeakBytes, unpacked*3/2+memoryAllowance, atMost(1))
}

func (w workload) halfAgainstFew(b *bench) ([]result, error) {
	set, few, err := w.fewRows(b)
	if err != nil {
		return nil, err
	}
	half, err := b.purge(job{set: set, flags: where(w.shape.HalfRows), verify: b.compared(w.shape.HalfRows)})
	return []result{timeRatio(set.Shape.Name+": half of the rows / a few", half.Wall, few.Wall, atMost(1.5))}, err
}

// pinotPurge is the best warm round of Pinot's own purge, which must find the rows that ours did.
func (b *bench) pinotPurge(set dataset.Set, wantRows int) (time.Duration, error) {
	baseline := judge.Baseline{
		Column: dataset.UserColumn, Value: dataset.ErasedUser,
		Threads: runtime.NumCPU(), Rounds: 1 + b.rounds, OutDir: filepath.Join(b.work, "pinot"),
	}
	defer os.RemoveAll(baseline.OutDir)
	for segment := range set.Segments {
		baseline.Segments = append(baseline.Segments, set.Archive(segment))
	}
	rounds, err := b.pinot.Purge(set.Config(), baseline)
	if err != nil {
		return 0, err
	}
	best := slices.MinFunc(rounds[1:], func(x, y judge.Round) int { return cmp.Compare(x.Seconds, y.Seconds) })
	if best.RowsPurged != wantRows {
		return 0, fmt.Errorf("we purged %d rows, and Pinot %d", wantRows, best.RowsPurged)
	}
	return time.Duration(best.Seconds * float64(time.Second)), nil
}

const floorGzipLevel = 3

// floor times only unpacking and repacking the segments, each on a core of its own, and returns their unpacked size.
func (b *bench) floor(set dataset.Set) (time.Duration, int64, error) {
	var unpacked atomic.Int64
	best, err := b.fastest(func() (cost, error) {
		unpacked.Store(0)
		start := time.Now()
		var group errgroup.Group
		for segment := range set.Segments {
			group.Go(func() error {
				size, err := b.repack(set.Archive(segment))
				unpacked.Add(size)
				return err
			})
		}
		err := group.Wait()
		return cost{Wall: time.Since(start)}, err
	})
	return best.Wall, unpacked.Load(), err
}

func (b *bench) repack(archive string) (int64, error) {
	source, err := os.Open(archive)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	plain, err := gzip.NewReader(source)
	if err != nil {
		return 0, err
	}
	target, err := os.CreateTemp(b.work, "floor-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(target.Name())
	defer target.Close()
	packed, err := gzip.NewWriterLevel(target, floorGzipLevel)
	if err != nil {
		return 0, err
	}
	size, err := io.Copy(packed, plain)
	return size, errors.Join(err, packed.Close())
}
