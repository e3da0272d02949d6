// Package lakebench times segpurge against other engines that delete the same rows from the same lake table.
package lakebench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// Contender is one way to do the delete.
type Contender struct {
	Name    string
	Command []string
	// Ours marks segpurge, which is timed as a whole process. Any other command must end its output with a line
	// {"seconds": …} for the delete alone, without its start-up, or {"cannot": "why"} if the engine has no such delete.
	Ours bool
}

// Race is one comparison.
type Race struct {
	Title string
	// Table is where the contenders find the table, and Pristine a folder from which it is restored before each run.
	Table, Pristine string
	Runs            int
	// Verify checks the table after each contender's first run.
	Verify     func() error
	Contenders []Contender
	// Target is the least speed-up over the fastest other engine.
	Target float64
}

type timing struct {
	counted, process, cpu time.Duration
	cannot                string
}

// Run lets the contenders take turns, prints their medians, and reports whether each of ours met the target.
func (r Race) Run(out io.Writer) (met bool, err error) {
	timings := make([][]timing, len(r.Contenders))
	for run := range r.Runs {
		for i, c := range r.Contenders {
			if run > 0 && timings[i][0].cannot != "" {
				continue
			}
			log.Printf("%s: %s, run %d", r.Title, c.Name, run+1)
			took, err := r.once(c, run == 0)
			if err != nil {
				return false, fmt.Errorf("%s: %w", c.Name, err)
			}
			timings[i] = append(timings[i], took)
		}
	}
	medians := make([]timing, len(timings))
	for i, all := range timings {
		slices.SortFunc(all, func(a, b timing) int { return int(a.counted - b.counted) })
		medians[i] = all[len(all)/2]
	}
	return r.report(out, medians)
}

func (r Race) once(c Contender, verify bool) (took timing, _ error) {
	if err := restore(r.Pristine, r.Table); err != nil {
		return took, err
	}
	var messages bytes.Buffer
	command := exec.Command(c.Command[0], c.Command[1:]...)
	command.Env, command.Stderr = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true"), &messages
	began := time.Now()
	output, err := command.Output()
	if took.process = time.Since(began); err != nil {
		return took, fmt.Errorf("%w\n%s%s", err, output, &messages)
	}
	took.counted, took.cpu = took.process, command.ProcessState.UserTime()+command.ProcessState.SystemTime()
	if !c.Ours {
		var reply struct {
			Seconds float64
			Cannot  string
		}
		output = bytes.TrimSpace(output)
		if err := json.Unmarshal(output[bytes.LastIndexByte(output, '\n')+1:], &reply); err != nil {
			return took, fmt.Errorf("read the driver's last line: %w", err)
		}
		took.counted, took.cannot = time.Duration(reply.Seconds*float64(time.Second)), reply.Cannot
	}
	if verify && took.cannot == "" {
		return took, r.Verify()
	}
	return took, nil
}

func (r Race) report(out io.Writer, medians []timing) (met bool, _ error) {
	var fastest time.Duration
	for i, c := range r.Contenders {
		if !c.Ours && medians[i].cannot == "" && (fastest == 0 || medians[i].counted < fastest) {
			fastest = medians[i].counted
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n%s, median of %d\nengine\tcounted\twhole process\tCPU\tspeed against the fastest other\n", r.Title, r.Runs)
	met = fastest > 0
	for i, c := range r.Contenders {
		took := medians[i]
		if took.cannot != "" {
			fmt.Fprintf(&text, "%s\t\t\t\tcannot: %s\n", c.Name, took.cannot)
			continue
		}
		speed := fastest.Seconds() / took.counted.Seconds()
		met = met && (!c.Ours || speed >= r.Target)
		fmt.Fprintf(&text, "%s\t%.3f s\t%.3f s\t%.3f s\t%.2fx\n", c.Name, took.counted.Seconds(), took.process.Seconds(), took.cpu.Seconds(), speed)
	}
	fmt.Fprintf(&text, "segpurge is counted as a whole process, and the others without their start-up. Target of %gx met: %t\n", r.Target, met)
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(columns, text.String()); err != nil {
		return false, err
	}
	return met, columns.Flush()
}

// restore links the files, which no engine changes in place, so that no run waits for a copy to reach the disk.
func restore(pristine, table string) error {
	if err := os.RemoveAll(table); err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(pristine), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(table, name), 0o755)
		}
		return os.Link(filepath.Join(pristine, name), filepath.Join(table, name))
	})
}
