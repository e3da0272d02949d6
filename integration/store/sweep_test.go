//go:build integration

package store_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/integration/internal/servers"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/segstore/storetest"
)

// TestMain lets the test binary stand in for a process that dies in the middle of an upload.
func TestMain(m *testing.M) {
	if location := os.Getenv("STORE_TEST_UPLOAD_TO"); location != "" {
		fmt.Fprintln(os.Stderr, uploadForever(location))
		os.Exit(1)
	}
	code := m.Run()
	servers.StopShared()
	if err := judge.CloseShared(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func uploadForever(location string) error {
	ctx := context.Background()
	store, err := segstore.Open(ctx, location, segstore.Options{PartSize: storetest.PartSize, JournalDir: os.Getenv("STORE_TEST_JOURNAL")})
	if err != nil {
		return err
	}
	_, err = store.Put(ctx, "t/ours", storetest.Then(storetest.Bytes(3*storetest.PartSize), func() error {
		fmt.Println("uploading")
		_, err := io.Copy(io.Discard, os.Stdin)
		return err
	}))
	return err
}

func TestSweepAbortsADeadProcessesUploadAndSparesTheLiving(t *testing.T) {
	ctx, server := t.Context(), servers.SharedSeaweedFS(t)
	bucket, options := server.Bucket(t), server.Options()
	store := open(t, "s3://"+bucket, options)
	theirs, err := server.Client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &bucket, Key: aws.String("t/theirs")})
	require.NoError(t, err)
	_, err = server.Client.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: &bucket, Key: theirs.Key, UploadId: theirs.UploadId, PartNumber: aws.Int32(1), Body: strings.NewReader("rows"),
	})
	require.NoError(t, err)

	writer := exec.CommandContext(ctx, os.Args[0])
	writer.Env = append(server.Env(), "STORE_TEST_UPLOAD_TO=s3://"+bucket, "STORE_TEST_JOURNAL="+options.JournalDir)
	_, err = writer.StdinPipe()
	require.NoError(t, err)
	output, err := writer.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, writer.Start())
	require.True(t, bufio.NewScanner(output).Scan())
	left, err := store.Sweep(ctx, "t")
	require.NoError(t, err)
	require.Len(t, left, 2)

	require.NoError(t, writer.Process.Kill())
	require.Error(t, writer.Wait())
	left, err = store.Sweep(ctx, "t")
	require.NoError(t, err)
	require.Equal(t, []string{store.Location("t/theirs") + "?uploadId=" + *theirs.UploadId}, left)

	options.AbandonedAfter = time.Nanosecond
	left, err = open(t, "s3://"+bucket, options).Sweep(ctx, "t")
	require.NoError(t, err)
	require.Empty(t, left)
	uploads, err := server.Client.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{Bucket: &bucket})
	require.NoError(t, err)
	require.Empty(t, uploads.Uploads)
}
