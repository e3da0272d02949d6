// Package servers starts real Redis and SeaweedFS servers for a test binary, from PATH and on free loopback ports.
//
//	func TestMain(m *testing.M) { programs.Main(m) }
//
//	s3 := servers.SharedSeaweedFS(t)
//	bucket := s3.Bucket(t)
package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 2 * time.Minute
	readyPoll    = 50 * time.Millisecond
	// Another process can take a free port before the server binds it.
	startAttempts = 3
)

var errExited = errors.New("the server exited")

type process struct {
	command *exec.Cmd
	exited  chan struct{}
}

// start runs a program in dir, which takes its log, and waits until ready stops failing.
func start(dir, program string, args []string, ready func(context.Context) error) (*process, error) {
	log, err := os.Create(filepath.Join(dir, program+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{command: exec.Command(program, args...), exited: make(chan struct{})}
	p.command.Dir, p.command.Stdout, p.command.Stderr = dir, log, log
	// SeaweedFS would take settings from the home folder and keys from AWS variables.
	p.command.Env = []string{"HOME=" + dir, "TMPDIR=" + dir, "AWS_EC2_METADATA_DISABLED=true"}
	p.command.SysProcAttr = dieWithParent()
	if err := p.command.Start(); err != nil {
		return nil, fmt.Errorf("the integration tests need %s on PATH: %w", program, err)
	}
	go func() {
		defer close(p.exited)
		_ = p.command.Wait() // It is always killed.
	}()
	if err := p.await(ready); err != nil {
		p.kill()
		output, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("start %s: %w\n%s", program, err, output[max(0, len(output)-4000):])
	}
	return p, nil
}

func (p *process) await(ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return errExited
		case <-ctx.Done():
			return fmt.Errorf("not ready after %v: %w", startTimeout, err)
		case <-time.After(readyPoll):
		}
	}
}

func (p *process) kill() {
	_ = p.command.Process.Kill() // It may have exited.
	<-p.exited
}

// onFreePorts calls launch with n ports, and again with others if the server exits at once.
func onFreePorts(n int, launch func(ports []string) error) (err error) {
	for range startAttempts {
		var ports []string
		if ports, err = FreePorts(n); err != nil {
			return err
		}
		if err = launch(ports); !errors.Is(err, errExited) {
			return err
		}
	}
	return err
}

// FreePorts returns distinct loopback ports that nothing listens on.
func FreePorts(n int) ([]string, error) {
	ports := make([]string, n)
	for i := range ports {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports[i] = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}
