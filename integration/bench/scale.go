//go:build integration

package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/segpurge/segpurge/integration/bench/dataset"
)

// largeSegment is the first segment of the spans workload, alone.
func (b *bench) largeSegment() (dataset.Set, error) {
	set, err := spansWork.data(b)
	set.Segments = 1
	return set, err
}

func (b *bench) fewRowsJob(set dataset.Set) job {
	return job{set: set, flags: where(dataset.FewRows), verify: b.counted(dataset.FewRows)}
}

// pair runs two jobs whose costs are to be compared.
func (b *bench) pair(first, second job) (purge, purge, error) {
	one, err := b.purge(first)
	if err != nil {
		return purge{}, purge{}, err
	}
	other, err := b.purge(second)
	return one, other, err
}

func cores(b *bench) ([]result, error) {
	set, err := b.largeSegment()
	if err != nil {
		return nil, err
	}
	firstCore, err := statusField("self", "Cpus_allowed_list")
	if err != nil {
		return nil, err
	}
	pinned := b.fewRowsJob(set)
	pinned.wrapper = []string{"taskset", "--cpu-list", firstCore}
	one, all, err := b.pair(pinned, b.fewRowsJob(set))
	work := fmt.Sprintf("%s: time on 1 core / on %d", describe(set), runtime.NumCPU())
	return []result{timeRatio(work, one.Wall, all.Wall, atLeast(1.4))}, err
}

// tenTimesTheRows takes both segments from our own builder, so that they differ only in size.
func tenTimesTheRows(b *bench) ([]result, error) {
	rows := b.scaled(spansWork.rows, fewestRows)
	small, err := dataset.Built(dataset.Spans(), 1, rows)
	if err != nil {
		return nil, err
	}
	large, err := dataset.Built(dataset.Spans(), 1, 10*rows)
	if err != nil {
		return nil, err
	}
	unpacked, err := b.repack(large.Archive(0))
	if err != nil {
		return nil, err
	}
	more, fewer, err := b.pair(b.fewRowsJob(large), b.fewRowsJob(small))
	return []result{
		timeRatio(describe(large)+" / a tenth of the rows", more.Wall, fewer.Wall, atMost(11)),
		memoryResult(large, more, unpacked),
	}, err
}

func millionKeys(b *bench) ([]result, error) {
	set, err := b.largeSegment()
	if err != nil {
		return nil, err
	}
	keys := b.scaled(1_000_000, 1000)
	many, err := b.keyJob(set, keys)
	if err != nil {
		return nil, err
	}
	ten, err := b.keyJob(set, 10)
	if err != nil {
		return nil, err
	}
	long, short, err := b.pair(many, ten)
	work := fmt.Sprintf("%s: a file of %s keys / of 10", describe(set), comma(keys))
	return []result{timeRatio(work, long.Wall, short.Wall, atMost(2))}, err
}

// keyJob purges the same few rows whatever the file's length. Its other keys are unordered, and fall among the
// segment's own without equalling any.
func (b *bench) keyJob(set dataset.Set, keys int) (job, error) {
	path := filepath.Join(b.work, fmt.Sprintf("keys-%d.csv", keys))
	file, err := os.Create(path)
	if err != nil {
		return job{}, err
	}
	const scatter = 2_654_435_761 // Odd, so multiplying by it permutes 32-bit numbers.
	out := bufio.NewWriter(file)
	fmt.Fprintf(out, "%s\n%s\n", dataset.UserColumn, dataset.ErasedUser)
	for i := range uint32(keys - 1) {
		fmt.Fprintf(out, "user-%dx\n", i*scatter)
	}
	return job{set: set, flags: []string{"--keys", path}, verify: b.counted(dataset.FewRows)}, errors.Join(out.Flush(), file.Close())
}

// timeBound counts within one segment's hour. If the other segments are not unpacked again, a store of many costs what
// a store of that one does. CPU time is compared, since spare cores would hide the extra work.
func timeBound(b *bench) ([]result, error) {
	const segments = 20
	many, err := dataset.Built(dataset.Spans(), segments, b.scaled(200_000, fewestRows))
	if err != nil {
		return nil, err
	}
	one := many
	one.Segments = 1
	first, again, err := b.boundedCounts(many)
	if err != nil {
		return nil, err
	}
	_, alone, err := b.boundedCounts(one)
	return []result{
		timeRatio(describe(many)+": CPU time of a repeated count in one segment's hour / with only that segment", again.CPU, alone.CPU, atMost(1.5)),
		timeRatio("CPU time of the first such count / of a repeated one", first.CPU, again.CPU, target{}),
	}, err
}

func (b *bench) boundedCounts(set dataset.Set) (first, again cost, err error) {
	s, err := b.newSandbox(set)
	defer s.remove()
	if err != nil {
		return cost{}, cost{}, err
	}
	sql := fmt.Sprintf("%s AND %s < %d", dataset.FewRows, set.Shape.TimeColumn, dataset.FirstMillis+dataset.SegmentMillis)
	count := func() (cost, error) {
		spent, output, err := b.segpurge(s, nil, "count", where(sql)...)
		if got := strings.TrimSpace(string(output)); err == nil && got != strconv.Itoa(dataset.ErasedRows) {
			err = fmt.Errorf("count printed %q, want %d", got, dataset.ErasedRows)
		}
		return spent, err
	}
	if first, err = count(); err != nil {
		return cost{}, cost{}, err
	}
	again, err = b.fastest(count)
	return first, again, err
}
