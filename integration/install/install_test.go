//go:build integration

// Package install_test installs segpurge as its users do, and runs it outside the checkout. It needs goreleaser, git
// and tar on PATH.
package install_test

import (
	"crypto/sha256"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/segpurge/segpurge/internal/fixture"
)

// releaseEnv has every build share the release's entries in Go's build cache.
var releaseEnv = []string{"CGO_ENABLED=0", "GOFLAGS=-trimpath"}

// shell runs commands in one folder.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func builder(t *testing.T, dir string, env ...string) shell {
	return shell{t, dir, slices.Concat(os.Environ(), releaseEnv, env)}
}

func (s shell) run(name string, args ...string) string {
	s.t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(s.t.Context(), name, args...)
	command.Dir, command.Env, command.Stderr = s.dir, s.env, &stderr
	stdout, err := command.Output()
	require.NoError(s.t, err, "%v\n%s%s", command.Args, stdout, &stderr)
	return string(stdout)
}

func read(t *testing.T, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

// requirePurges uses a segpurge with an empty home and no PATH.
func requirePurges(t *testing.T, segpurge string) {
	home := t.TempDir()
	user := shell{t, home, []string{"HOME=" + home, "TMPDIR=" + home}}
	require.Contains(t, user.run(segpurge, "demo"), "done: a final check found no matching row")

	store, tables := fixture.PinotTable(t, "spans")
	request := []string{"--store", store, "--tables", tables, "--table", "spans", "--where", "userId = 'user-erase-me'"}
	require.Equal(t, "20\n", user.run(segpurge, append([]string{"count"}, request...)...))
	receipt := gjson.Parse(user.run(segpurge, append([]string{"run", "--yes", "--json"}, request...)...))
	require.EqualValues(t, 20, receipt.Get("rowsPurged").Int())
	require.Equal(t, "0\n", user.run(segpurge, append([]string{"count"}, request...)...))
	require.Contains(t, user.run(segpurge, "receipt", receipt.Get("task").Str, "--html"), "<html")
	require.Contains(t, user.run(segpurge, "completion", "bash"), "complete -C segpurge")
}

// configForThisPlatform is the release's config with one target, and its output outside the checkout.
func configForThisPlatform(t *testing.T, root, dist string) string {
	var config map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(read(t, root, ".goreleaser.yaml")), &config))
	for _, build := range config["builds"].([]any) {
		build, here := build.(map[string]any), runtime.GOOS+"_"+runtime.GOARCH
		require.Contains(t, build["targets"], here)
		build["targets"] = []string{here}
	}
	config["dist"] = dist
	text, err := yaml.Marshal(config)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "goreleaser.yaml")
	require.NoError(t, os.WriteFile(path, text, 0o600))
	return path
}

func TestArchive(t *testing.T) {
	root, dist := fixture.Root(t), t.TempDir()
	builder(t, root).run("goreleaser", "check")
	builder(t, root).run("goreleaser", "release", "--snapshot", "--skip=docker", "--parallelism=1", "--config", configForThisPlatform(t, root, dist))
	version := gjson.Get(read(t, dist, "metadata.json"), "version").Str
	archive := fmt.Sprintf("segpurge_%s_%s_%s.tar.gz", version, runtime.GOOS, runtime.GOARCH)
	require.Equal(t, fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, dist, archive))), archive), read(t, dist, "checksums.txt"))

	unpacked := builder(t, t.TempDir())
	unpacked.run("tar", "-xzf", filepath.Join(dist, archive))
	for _, file := range []string{"LICENSE", "docs/first-purge.md", "deploy/helm/segpurge/templates/minion.yaml"} {
		require.FileExists(t, filepath.Join(unpacked.dir, file))
	}
	for _, name := range []string{"segpurge", "scheduler", "minion"} {
		program := filepath.Join(unpacked.dir, name)
		require.Equal(t, name+" "+version+"\n", unpacked.run(program, "--version"))
		requireStatic(t, program)
	}
	requirePurges(t, filepath.Join(unpacked.dir, "segpurge"))
}

func requireStatic(t *testing.T, program string) {
	info, err := buildinfo.ReadFile(program)
	require.NoError(t, err)
	require.Contains(t, info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"})
	if runtime.GOOS != "linux" {
		return // Every macOS program links the system's library.
	}
	file, err := elf.Open(program)
	require.NoError(t, err)
	defer file.Close()
	require.Nil(t, file.Section(".interp"))
}

func TestReleaseImageIsTheOneThatComposeBuilds(t *testing.T) {
	lastStage := func(name string) string {
		text := read(t, fixture.Root(t), name)
		return text[strings.LastIndex(text, "\nFROM "):]
	}
	require.Equal(t, strings.Replace(lastStage("Dockerfile"), "--from=build /out/", "segpurge scheduler minion", 1), lastStage("deploy/release.Dockerfile"))
}

// clone holds only what is committed.
func clone(t *testing.T) string {
	dir := t.TempDir()
	builder(t, dir).run("git", "clone", "--quiet", "--depth=1", "file://"+fixture.Root(t), ".")
	return dir
}

func TestClone(t *testing.T) {
	source, bin := clone(t), t.TempDir()
	builder(t, source, "GOBIN="+bin).run("go", "install", "./cmd/segpurge")
	require.NoError(t, os.RemoveAll(source))
	require.Regexp(t, `^segpurge v\d`, builder(t, bin).run("./segpurge", "--version"))
	requirePurges(t, filepath.Join(bin, "segpurge"))
}

func TestLibraryInAnotherModule(t *testing.T) {
	source, module := clone(t), builder(t, t.TempDir())
	require.NoError(t, os.CopyFS(module.dir, os.DirFS("testdata/library")))
	require.NoError(t, os.WriteFile(filepath.Join(module.dir, "go.sum"), []byte(read(t, source, "go.sum")), 0o600))
	module.run("go", "mod", "init", "example.com/library")
	module.run("go", "mod", "edit", "-require=github.com/segpurge/segpurge@v0.0.0", "-replace=github.com/segpurge/segpurge="+source)
	require.Equal(t, "spans_0: 5 rows match userId = ?\n",
		module.run("go", "run", "-mod=mod", ".", fixture.Path(t, "pinot/store/spans/spans_0.tar.gz"), "userId = 'user-erase-me'"))
}
