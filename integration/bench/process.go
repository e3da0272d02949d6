//go:build integration

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// launcherVariable makes this program a launcher, and names the file for its report. Linux starts a child's peak
// memory at its parent's, so a measured command is started from a fresh process and not from the one that built data.
const launcherVariable = "SEGPURGE_BENCH_REPORT"

// cost is what one whole process took.
type cost struct {
	Wall, CPU time.Duration
	PeakBytes int64
}

func launch(report string, command []string) int {
	child := exec.Command(command[0], command[1:]...)
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	start := time.Now()
	err := child.Run()
	wall := time.Since(start)
	if err != nil {
		log.Print(err)
		return 1
	}
	state := child.ProcessState
	text, err := json.Marshal(cost{wall, state.UserTime() + state.SystemTime(), state.SysUsage().(*syscall.Rusage).Maxrss << 10})
	if err == nil {
		err = os.WriteFile(report, text, 0o600)
	}
	if err != nil {
		log.Print(err)
		return 1
	}
	return 0
}

// measure runs a command to its end and returns its cost and standard output.
func (s sandbox) measure(command ...string) (cost, []byte, error) {
	self, err := os.Executable()
	if err != nil {
		return cost{}, nil, err
	}
	report := filepath.Join(s.dir, "cost.json")
	var messages bytes.Buffer
	launcher := exec.Command(self, command...)
	launcher.Env, launcher.Stderr = append(s.environment(), launcherVariable+"="+report), &messages
	output, err := launcher.Output()
	if err != nil {
		return cost{}, nil, fmt.Errorf("%s: %w\n%s%s", strings.Join(command, " "), err, output, &messages)
	}
	text, err := os.ReadFile(report)
	if err != nil {
		return cost{}, nil, err
	}
	var spent cost
	err = json.Unmarshal(text, &spent)
	return spent, output, err
}

// statusField reads the number that starts a field of /proc/<process>/status.
func statusField(process, field string) (string, error) {
	status, err := os.ReadFile(filepath.Join("/proc", process, "status"))
	if err != nil {
		return "", err
	}
	found := regexp.MustCompile(`(?m)^` + field + `:\s*(\d+)`).FindSubmatch(status)
	if found == nil {
		return "", fmt.Errorf("the status of process %s has no %s", process, field)
	}
	return string(found[1]), nil
}
