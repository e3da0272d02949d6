//go:build integration

package service_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/integration/internal/servers"
	"github.com/segpurge/segpurge/internal/fixture"
)

// loadCompose validates the file as Docker Compose does.
func loadCompose(t *testing.T, profiles ...string) *types.Project {
	root := fixture.Root(t)
	project, err := loader.LoadWithContext(t.Context(), types.ConfigDetails{
		WorkingDir: root, ConfigFiles: types.ToConfigFiles([]string{filepath.Join(root, "docker-compose.yml")}), Environment: types.Mapping{},
	}, loader.WithProfiles(profiles))
	require.NoError(t, err)
	return project
}

func TestComposePublishesOnlyOnLoopback(t *testing.T) {
	require.Equal(t, []string{"minion", "redis", "s3", "scheduler", "seed"}, loadCompose(t).ServiceNames())
	project := loadCompose(t, "pinot")
	require.Contains(t, project.Services["pinot"].Image, "apachepinot/pinot:")
	for name, service := range project.Services {
		for _, port := range service.Ports {
			require.Equal(t, "127.0.0.1", port.HostIP, name)
		}
		if service.Build != nil {
			dockerfile, err := os.ReadFile(filepath.Join(service.Build.Context, service.Build.Dockerfile))
			require.NoError(t, err)
			require.Contains(t, string(dockerfile), "./cmd/"+service.Command[0], "the image has the program of %s", name)
		}
	}
}

// engine starts a project's services as plain processes. It changes only what a container would give each for itself:
// hosts become loopback, ports become free ones, and volumes become folders.
type engine struct {
	t       *testing.T
	project *types.Project
	ports   map[string]string
	volumes map[string]string
	started map[string][]*programs.Process
}

var (
	composeHost = regexp.MustCompile(`(//)(?:redis|s3)(:\d)|()0\.0\.0\.0()`)
	composePort = regexp.MustCompile(`\b(6379|8333|8090|8091)\b`)
)

func (e *engine) localize(service types.ServiceConfig, words []string) []string {
	words = slices.Clone(words)
	for i, word := range words {
		word = composeHost.ReplaceAllString(word, "${1}127.0.0.1${2}")
		word = composePort.ReplaceAllStringFunc(word, func(port string) string {
			if e.ports[port] == "" {
				e.ports[port] = freePort(e.t)
			}
			return e.ports[port]
		})
		for _, volume := range service.Volumes {
			if e.volumes[volume.Source] == "" {
				e.volumes[volume.Source] = e.t.TempDir()
			}
			word = strings.ReplaceAll(word, volume.Target, e.volumes[volume.Source])
		}
		words[i] = word
	}
	return words
}

func (e *engine) up(name string) {
	service := e.project.Services[name]
	if e.started[name] != nil {
		return
	}
	for dependency := range service.DependsOn {
		e.up(dependency)
	}
	for range service.GetScale() {
		delete(e.ports, "8091") // Each minion has a port of its own.
		command := e.localize(service, slices.Concat(service.Entrypoint, service.Command))
		if command[0] == "weed" {
			command = append(command, e.innerWeedPorts()...)
		}
		p := programs.Start(e.t, e.localize(service, service.Environment.ToMapping().Values()), command[0], command[1:]...)
		e.started[name] = append(e.started[name], p)
		if service.HealthCheck == nil {
			p.Wait(e.t, 0)
			continue
		}
		check := e.localize(service, service.HealthCheck.Test[1:])
		p.Until(e.t, func() bool { return e.healthy(check) })
	}
}

// innerWeedPorts moves the ports and sockets that never leave SeaweedFS's container.
func (e *engine) innerWeedPorts() []string {
	names := []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"}
	ports, err := servers.FreePorts(len(names))
	require.NoError(e.t, err)
	flags := []string{"-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"}
	for i, name := range names {
		flags = append(flags, "-"+name+"="+ports[i])
		e.t.Cleanup(func() {
			sockets, _ := filepath.Glob("/tmp/seaweedfs-*-grpc-" + ports[i] + ".sock") // No flag moves these.
			for _, socket := range sockets {
				os.Remove(socket)
			}
		})
	}
	return flags
}

func (e *engine) healthy(check []string) bool {
	if check[0] == "wget" {
		status, _ := fetch(e.t, check[len(check)-1])
		return status == http.StatusOK
	}
	return exec.CommandContext(e.t.Context(), check[0], check[1:]...).Run() == nil
}

func TestComposesCommandsMakeAWorkingFleet(t *testing.T) {
	e := &engine{t, loadCompose(t), map[string]string{}, map[string]string{}, map[string][]*programs.Process{}}
	for _, name := range e.project.ServiceNames() {
		e.up(name)
	}
	require.Len(t, e.started["minion"], 2)

	user := []string{"SEGPURGE_SCHEDULER=http://127.0.0.1:" + e.ports["8090"], "SEGPURGE_TOKEN=demo-token"}
	request := []string{"--table", "spans", "--where", "userId = 'maria.lindqvist@example.com'"}
	require.Regexp(t, `Rows purged +192`, programs.Run(t, 0, user, "segpurge", append([]string{"run", "--yes"}, request...)...))

	delete(e.started, "seed")
	e.up("seed")
	require.Equal(t, "0\n", programs.Run(t, 0, user, "segpurge", append([]string{"count"}, request...)...), "a second start brings no row back")
	for _, p := range slices.Concat(e.started["minion"], e.started["scheduler"]) {
		stop(t, p)
	}
}
