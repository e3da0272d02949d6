//go:build integration

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/segpurge/segpurge/integration/bench/dataset"
	"github.com/segpurge/segpurge/integration/internal/judge"
)

// sandbox is a writable copy of a data set, with an empty cache: nothing that one run learns helps the next.
type sandbox struct {
	set dataset.Set
	dir string
}

func (b *bench) newSandbox(set dataset.Set) (sandbox, error) {
	dir, err := os.MkdirTemp(b.work, "run-")
	if err != nil {
		return sandbox{}, err
	}
	s := sandbox{set, dir}
	if err := os.MkdirAll(filepath.Dir(s.archive(0)), 0o755); err != nil {
		return s, err
	}
	for segment := range set.Segments {
		if err := copyFile(s.archive(segment), set.Archive(segment)); err != nil {
			return s, err
		}
	}
	return s, nil
}

func copyFile(to, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	defer target.Close()
	if _, err := target.ReadFrom(source); err != nil {
		return err
	}
	return target.Close()
}

func (s sandbox) remove() { _ = os.RemoveAll(s.dir) }

func (s sandbox) store() string { return filepath.Join(s.dir, "store") }

func (s sandbox) archive(segment int) string {
	return filepath.Join(s.store(), s.set.Shape.Name, filepath.Base(s.set.Archive(segment)))
}

func (s sandbox) storeFlags() []string {
	return []string{"--store", s.store(), "--tables", s.set.Tables()}
}

// environment leaves out the user's own settings, which could point a command at real data, and keeps receipts and
// caches in the sandbox.
func (s sandbox) environment() []string {
	clean := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SEGPURGE_") || strings.HasPrefix(v, "XDG_") })
	return append(clean, "HOME="+s.dir, "AWS_EC2_METADATA_DISABLED=true")
}

// segpurge measures one command of the command line on the sandbox's table. A wrapper, such as taskset, may start it.
func (b *bench) segpurge(s sandbox, wrapper []string, verb string, flags ...string) (cost, []byte, error) {
	return s.measure(slices.Concat(wrapper, []string{b.program("segpurge"), verb, "--table", s.set.Shape.Name}, s.storeFlags(), flags)...)
}

// job is a `segpurge run` to time.
type job struct {
	set     dataset.Set
	flags   []string
	wrapper []string
	// verify has Pinot judge the result.
	verify func(s sandbox, rowsPurged int) error
}

// purge is the outcome of a job: its fastest run, with the highest peak memory of any.
type purge struct {
	cost
	rows         int
	archiveBytes int64
}

func (b *bench) purge(j job) (purge, error) {
	var best purge
	for repeat := range b.repeats {
		run, err := b.purgeOnce(j, repeat == 0)
		if err != nil {
			return purge{}, err
		}
		if repeat > 0 && run.rows != best.rows {
			return purge{}, fmt.Errorf("one run purged %d rows and another %d", best.rows, run.rows)
		}
		peak := max(best.PeakBytes, run.PeakBytes)
		if repeat == 0 || run.Wall < best.Wall {
			best = run
		}
		best.PeakBytes = peak
	}
	return best, nil
}

func (b *bench) purgeOnce(j job, verify bool) (purge, error) {
	s, err := b.newSandbox(j.set)
	defer s.remove()
	if err != nil {
		return purge{}, err
	}
	spent, output, err := b.segpurge(s, j.wrapper, "run", append([]string{"--yes", "--json"}, j.flags...)...)
	if err != nil {
		return purge{}, err
	}
	var receipt struct{ RowsPurged int }
	if err := json.Unmarshal(output, &receipt); err != nil {
		return purge{}, fmt.Errorf("read the receipt: %w", err)
	}
	if receipt.RowsPurged == 0 {
		return purge{}, fmt.Errorf("run %v purged no rows", j.flags)
	}
	size, err := totalSize(j.set.Segments, s.archive)
	if err == nil && verify {
		err = j.verify(s, receipt.RowsPurged)
	}
	return purge{spent, receipt.RowsPurged, size}, err
}

func totalSize(segments int, archive func(segment int) string) (int64, error) {
	var total int64
	for segment := range segments {
		info, err := os.Stat(archive(segment))
		if err != nil {
			return 0, err
		}
		total += info.Size()
	}
	return total, nil
}

// compared is the full judgement: Pinot compares every cell and audits every index.
func (b *bench) compared(where string) func(sandbox, int) error {
	return func(s sandbox, rowsPurged int) error {
		removed := 0
		for segment := range s.set.Segments {
			verdict, err := b.pinot.Compare(s.set.Config(), s.set.Archive(segment), s.archive(segment), judge.Selection(where))
			if err != nil {
				return err
			}
			if len(verdict.Faults) > 0 {
				return fmt.Errorf("segment %d has faults: %s", segment, strings.Join(verdict.Faults, "; "))
			}
			removed += verdict.Removed
		}
		if removed != rowsPurged {
			return fmt.Errorf("the receipt counts %d rows, and Pinot %d", rowsPurged, removed)
		}
		return nil
	}
}

// counted is the quick judgement, for work that another case has had compared or that is too large for it: Pinot
// loads each segment, finds no row that matches, and counts the rest.
func (b *bench) counted(where string) func(sandbox, int) error {
	return func(s sandbox, rowsPurged int) error {
		left := 0
		for segment := range s.set.Segments {
			counts, err := b.counts(s, segment, "SELECT COUNT(*), COUNT(*) FILTER (WHERE "+where+") FROM t")
			if err != nil {
				return err
			}
			if counts[1] != 0 {
				return fmt.Errorf("segment %d still has %d rows where %s", segment, counts[1], where)
			}
			left += counts[0]
		}
		if want := s.set.Segments*s.set.Rows - rowsPurged; left != want {
			return fmt.Errorf("%d rows are left, and the receipt implies %d", left, want)
		}
		return nil
	}
}

func (b *bench) counts(s sandbox, segment int, sql string) ([]int, error) {
	answer, err := b.pinot.Query(s.set.Config(), s.archive(segment), sql)
	if err != nil {
		return nil, err
	}
	counts := make([]int, len(answer.Results))
	for i, value := range answer.Results {
		if _, err := fmt.Sscan(fmt.Sprint(value), &counts[i]); err != nil {
			return nil, err
		}
	}
	return counts, nil
}

// read times a command that changes nothing, each time with an empty cache, and returns the fastest run.
func (b *bench) read(set dataset.Set, verb string, flags ...string) (cost, error) {
	return b.fastest(func() (cost, error) {
		s, err := b.newSandbox(set)
		defer s.remove()
		if err != nil {
			return cost{}, err
		}
		spent, _, err := b.segpurge(s, nil, verb, flags...)
		return spent, err
	})
}

func (b *bench) fastest(run func() (cost, error)) (cost, error) {
	var best cost
	for repeat := range b.repeats {
		spent, err := run()
		if err != nil {
			return cost{}, err
		}
		if repeat == 0 || spent.Wall < best.Wall {
			best = spent
		}
	}
	return best, nil
}
