package keysource_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/cmd/internal/keysource"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// layOut makes a root, with files and links in and around it. Each file holds its own name.
func layOut(t *testing.T) (dir string) {
	dir = t.TempDir()
	for _, name := range []string{"root/in/a.csv", "root/in/deep/b.csv", "root/in/.hidden/c.csv", "root/in/_SUCCESS", "root/in/~$a.xlsx", "root-2/maria.csv", "root/linked/.keep"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
	}
	require.NoError(t, os.Mkdir(filepath.Join(dir, "root/empty"), 0o755))
	for link, target := range map[string]string{
		"root/in/same.csv": "a.csv", "root/linked/maria.csv": "../../root-2/maria.csv", "root/out": "../root-2", "root/absolute.csv": filepath.Join(dir, "root-2/maria.csv"),
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	return dir
}

func read(t *testing.T, source *keysource.Source, location string) (contents []string, isFolder bool) {
	t.Helper()
	files, isFolder, err := source.Find(t.Context(), taskconfig.KeyFiles{Location: location})
	require.NoError(t, err)
	for _, file := range files {
		data, err := file.Read(t.Context())
		require.NoError(t, err)
		contents = append(contents, string(data))
	}
	return contents, isFolder
}

func TestFilesComeOnlyFromUnderARoot(t *testing.T) {
	dir := layOut(t)
	source, err := keysource.Under(t.Context(), []string{dir + "/root/"}, segstore.Options{})
	require.NoError(t, err)

	contents, isFolder := read(t, source, "file://"+dir+"/root/in/")
	require.Equal(t, []string{"root/in/a.csv", "root/in/deep/b.csv", "root/in/a.csv"}, contents)
	require.True(t, isFolder)
	contents, isFolder = read(t, source, dir+"/root/in/same.csv")
	require.Equal(t, []string{"root/in/a.csv"}, contents)
	require.False(t, isFolder)
	contents, _ = read(t, source, dir+"/root/empty")
	require.Empty(t, contents)

	for location, want := range map[string]string{
		"/root-2/maria.csv": "key-file-root", "/root/../root-2/maria.csv": "key-file-root", "/root/out/maria.csv": "key-file-root",
		"/root/out": "key-file-root", "/root/absolute.csv": "key-file-root", "/root/linked": "key-file-root", "/root": "key-file-root",
		"": "key-file-root", "/root/in/maria.csv": "key-file",
	} {
		_, _, err := source.Find(t.Context(), taskconfig.KeyFiles{Location: dir + location})
		rule, _ := tasks.RuleOf(err)
		require.Equal(t, want, rule, location)
		require.NotContains(t, err.Error(), "maria")
	}
}

func TestAUsersOwnCommandReadsAnywhere(t *testing.T) {
	dir := layOut(t)
	for _, location := range []string{"/root-2/maria.csv", "/root/absolute.csv", "/root/out"} {
		contents, _ := read(t, keysource.Anywhere(segstore.Options{}), dir+location)
		require.Equal(t, []string{"root-2/maria.csv"}, contents)
	}
}

func TestAFileThatChangesIsNotHalfRead(t *testing.T) {
	path := layOut(t) + "/root-2/maria.csv"
	files, _, err := keysource.Anywhere(segstore.Options{}).Find(t.Context(), taskconfig.KeyFiles{Location: path})
	require.NoError(t, err)
	for _, changed := range []string{"shorter", "longer than it was when it was listed"} {
		require.NoError(t, os.WriteFile(path, []byte(changed), 0o600))
		_, err = files[0].Read(t.Context())
		require.Error(t, err)
		require.NotContains(t, err.Error(), "maria")
	}
}
