package tasks

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// keyFolder is a folder of key files, by name.
type keyFolder map[string]string

func (folder keyFolder) Find(context.Context, taskconfig.KeyFiles) (files []KeyFile, isFolder bool, err error) {
	for name, text := range folder {
		read := func(context.Context) ([]byte, error) { return []byte(text), nil }
		files = append(files, KeyFile{Location: "/keys/" + name, Version: text, Size: int64(len(text)), Read: read})
	}
	return files, true, nil
}

func TestAFoldersKeyFilesAreAppliedOnce(t *testing.T) {
	folder := keyFolder{erasedUser + ".csv": "userId\n" + erasedUser + "\n"}
	f := newFleet(t, func(c *SchedulerConfig) { c.Keys = folder }).start()
	given := configs(taskconfig.KeyLocation, "/keys", taskconfig.KeySecretKey, "s3-secret")
	status := f.requireOnce(f.submit(given))
	require.NotContains(t, string(encode(status)), "s3-secret")
	require.False(t, f.inRedis(erasedUser) || f.inRedis("s3-secret"))

	require.Equal(t, []string{"NO_PURGE_FILE_FOUND"}, codes(f.plan(given)))
	_, err := f.Execute(t.Context(), Request{Table: "spans", Configs: given})
	require.ErrorIs(t, err, ErrNothingToDo)

	folder["next.csv"] = "statusCode\n500\n"
	plan := f.plan(given)
	require.Equal(t, []string{"/keys/next.csv"}, plan.KeyFiles)
	require.Equal(t, f.count("statusCode = 500"), plan.Summary.MatchingRows)
}

func TestKeyFilesPastALimitAreRefusedNotLeftOut(t *testing.T) {
	f := newFleet(t, func(c *SchedulerConfig) { c.Keys = keyFolder{"a.csv": "userId\na\n", "b.csv": "userId\nb\n"} })
	for _, key := range []string{taskconfig.KeyMaxFiles, taskconfig.KeyMaxBytes} {
		_, err := f.Execute(t.Context(), Request{Table: "spans", Configs: configs(taskconfig.KeyLocation, "/keys", key, "1")})
		require.ErrorContains(t, err, key)
	}
}
