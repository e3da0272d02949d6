package judge

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// TableVerdict is what CompareTable found. Each fault starts with its file's name.
type TableVerdict struct {
	Faults                        []string
	Removed                       int
	Untouched, Rewritten, Deleted int
}

// CompareTable holds a purged folder of segments against a copy from before, with Pinot evaluating where. A segment
// with no match must keep its bytes, one matched whole must be gone, any other must pass Compare, and no file may be
// new. Names that start with a dot are not segments.
func (j *Judge) CompareTable(table, beforeDir, afterDir, where string) (TableVerdict, error) {
	var verdict TableVerdict
	names, err := segmentFiles(beforeDir)
	if err != nil {
		return verdict, err
	}
	if len(names) == 0 {
		return verdict, fmt.Errorf("%s holds no segments", beforeDir)
	}
	for _, name := range names {
		faults, err := j.compareFile(table, filepath.Join(beforeDir, name), filepath.Join(afterDir, name), where, &verdict)
		if err != nil {
			return verdict, fmt.Errorf("%s: %w", name, err)
		}
		for _, fault := range faults {
			verdict.Faults = append(verdict.Faults, name+": "+fault)
		}
	}
	left, err := segmentFiles(afterDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return verdict, err
	}
	for _, name := range left {
		if _, err := os.Stat(filepath.Join(beforeDir, name)); err != nil {
			verdict.Faults = append(verdict.Faults, name+": was not there before")
		}
	}
	return verdict, nil
}

func (j *Judge) compareFile(table, before, after, where string, tally *TableVerdict) ([]string, error) {
	docs, err := j.Match(table, before, where)
	if err != nil {
		return nil, err
	}
	tally.Removed += len(docs)
	now, err := os.ReadFile(after)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		tally.Deleted++
		audit, err := j.Check(table, before)
		return faultIf(audit.Docs != len(docs), "is gone, though some rows did not match"), err
	case err != nil:
		return nil, err
	case len(docs) == 0:
		tally.Untouched++
		old, err := os.ReadFile(before)
		return faultIf(!bytes.Equal(old, now), "changed, though no row matched"), err
	}
	tally.Rewritten++
	verdict, err := j.Compare(table, before, after, Docs(docs...))
	return append(verdict.Faults, faultIf(verdict.Docs == 0 && len(verdict.Faults) == 0, "is kept, though every row matched")...), err
}

func faultIf(faulty bool, fault string) []string {
	if faulty {
		return []string{fault}
	}
	return nil
}

func segmentFiles(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
