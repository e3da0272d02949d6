//go:build integration

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/segpurge/segpurge/integration/internal/servers"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 30 * time.Second
	taskTimeout  = 20 * time.Minute
	// The pause between two looks at a task. It is a small part of the time so far, which keeps the error small too.
	pollFraction = 50
	shortestPoll = 10 * time.Millisecond
)

// fleet is a Redis server and a scheduler on a sandbox's store, on loopback. Minions join it on request.
type fleet struct {
	sandbox
	bench            *bench
	redis, url       string
	token            string
	scheduler        *exec.Cmd
	processes        []*exec.Cmd
	minionListenAddr string
}

// withFleet runs work beside a new fleet, and then ends that.
func (b *bench) withFleet(s sandbox, work func(*fleet) error) error {
	ports, err := servers.FreePorts(3)
	if err != nil {
		return err
	}
	redis, api := net.JoinHostPort(loopback, ports[0]), net.JoinHostPort(loopback, ports[1])
	f := &fleet{
		sandbox: s, bench: b, redis: "redis://" + redis, url: "http://" + api, token: uuid.NewString(),
		minionListenAddr: net.JoinHostPort(loopback, ports[2]),
	}
	defer f.stop()
	if _, err := f.start(redis, "redis-server", "--bind", loopback, "--port", ports[0], "--save", "", "--dir", s.dir); err != nil {
		return err
	}
	if f.scheduler, err = f.start(api, b.program("scheduler"), append(s.storeFlags(), "--redis", f.redis, "--listen", api)...); err != nil {
		return err
	}
	return work(f)
}

func (f *fleet) addMinion() error {
	_, err := f.start(f.minionListenAddr, f.bench.program("minion"), append(f.storeFlags(), "--redis", f.redis, "--health-listen", f.minionListenAddr)...)
	return err
}

// start runs a server and waits until it listens on address.
func (f *fleet) start(address, program string, args ...string) (*exec.Cmd, error) {
	logFile, err := os.CreateTemp(f.dir, "log-")
	if err != nil {
		return nil, err
	}
	defer logFile.Close()
	server := exec.Command(program, args...)
	server.Env, server.Dir = append(f.environment(), "SEGPURGE_TOKEN="+f.token), f.dir
	server.Stdout, server.Stderr = logFile, logFile
	if err := server.Start(); err != nil {
		return nil, err
	}
	f.processes = append(f.processes, server)
	for start := time.Now(); time.Since(start) < startTimeout; time.Sleep(shortestPoll) {
		if conn, err := net.Dial("tcp", address); err == nil {
			return server, conn.Close()
		}
	}
	logged, err := os.ReadFile(logFile.Name())
	return nil, errors.Join(fmt.Errorf("%s did not listen on %s:\n%s", filepath.Base(program), address, logged), err)
}

func (f *fleet) stop() {
	for _, process := range f.processes {
		_ = process.Process.Kill()
		_ = process.Wait() // It reports the kill.
	}
}

func (f *fleet) schedulerPeakBytes() (int64, error) {
	field, err := statusField(strconv.Itoa(f.scheduler.Process.Pid), "VmHWM")
	if err != nil {
		return 0, err
	}
	kibibytes, err := strconv.ParseInt(field, 10, 64)
	return kibibytes << 10, err
}

func (f *fleet) call(method, path string, body, reply any) error {
	var text bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&text).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequest(method, f.url+path, &text)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+f.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: taskTimeout}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return json.Unmarshal(answer, reply)
}

func configs(sql string) map[string]string { return map[string]string{taskconfig.Predicate: sql} }

func (f *fleet) dryRun(sql string) (tasks.Plan, error) {
	var plan tasks.Plan
	err := f.call(http.MethodPost, "/tasks/"+tasks.TaskType+"/"+f.set.Shape.Name+"/dryRun", configs(sql), &plan)
	return plan, err
}

func (f *fleet) submit(sql string) error {
	var started map[string]string
	request := map[string]any{"taskType": tasks.TaskType, "tableName": f.set.Shape.Name, "taskConfigs": configs(sql)}
	return f.call(http.MethodPost, "/tasks/execute", request, &started)
}

// await waits until every task has completed, each with rows of its own, and returns the rows of all.
func (f *fleet) await() (rows int, err error) {
	for start := time.Now(); time.Since(start) < taskTimeout; time.Sleep(max(shortestPoll, time.Since(start)/pollFraction)) {
		var statuses []tasks.Status
		if err := f.call(http.MethodGet, "/purges", nil, &statuses); err != nil {
			return 0, err
		}
		var failed []string
		rows, running := 0, false
		for _, status := range statuses {
			rows, running = rows+int(status.RowsPurged), running || !status.State.Final()
			if status.State.Final() && (status.State != tasks.Completed || status.RowsPurged == 0) {
				failed = append(failed, fmt.Sprintf("%s is %s after %d rows (%v)", status.Name, status.State, status.RowsPurged, status.Failure))
			}
		}
		if len(failed) > 0 {
			return 0, errors.New(strings.Join(failed, "; "))
		}
		if !running {
			return rows, nil
		}
	}
	return 0, fmt.Errorf("the tasks did not end in %s", taskTimeout)
}
