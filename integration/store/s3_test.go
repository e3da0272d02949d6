//go:build integration

package store_test

import (
	"bytes"
	"crypto/rand"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/servers"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/segstore/storetest"
)

func open(t *testing.T, location string, options segstore.Options) segstore.Store {
	t.Helper()
	options.PartSize, options.PageSize = storetest.PartSize, storetest.PageSize
	store, err := segstore.Open(t.Context(), location, options)
	require.NoError(t, err)
	return store
}

func TestS3PassesTheSuite(t *testing.T) {
	server := servers.SharedSeaweedFS(t)
	bucket := server.Bucket(t)
	storetest.Run(t, func(t *testing.T) segstore.Store {
		return open(t, "s3://"+bucket+"/deep/"+rand.Text(), server.Options())
	})
}

func TestTheStandardEnvironmentIsEnough(t *testing.T) {
	server := servers.SharedSeaweedFS(t)
	for _, variable := range server.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	store := open(t, "s3://"+server.Bucket(t), segstore.Options{})
	storetest.Put(t, store, "k", "v")
	require.Equal(t, "v", storetest.Read(t, store, "k"))

	var last error
	for _, err := range open(t, "s3://no-such-bucket", segstore.Options{}).List(t.Context(), "") {
		last = err
	}
	require.ErrorIs(t, last, segstore.ErrNotFound)
}

func TestReplaceKeepsEncryptionClassMetadataAndTags(t *testing.T) {
	ctx, server := t.Context(), servers.SharedSeaweedFS(t)
	bucket, key := aws.String(server.Bucket(t)), aws.String("k")
	store := open(t, "s3://"+*bucket, server.Options())
	for _, size := range []int{100, storetest.PartSize + 1} {
		_, err := server.Client.PutObject(ctx, &s3.PutObjectInput{
			Bucket: bucket, Key: key, Body: strings.NewReader("old"), ContentType: aws.String("application/gzip"),
			ServerSideEncryption: types.ServerSideEncryptionAes256, StorageClass: types.StorageClassStandardIa,
			Metadata: map[string]string{"owner": "pinot"}, Tagging: aws.String("team=data%20eng&tier=a%2Bb"),
		})
		require.NoError(t, err)
		old, err := store.Stat(ctx, *key)
		require.NoError(t, err)
		data := storetest.Bytes(size)
		_, err = store.Replace(ctx, *key, old.Version, bytes.NewReader(data))
		require.NoError(t, err)

		require.True(t, string(data) == storetest.Read(t, store, *key), "the content differs")
		head, err := server.Client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: bucket, Key: key})
		require.NoError(t, err)
		require.Equal(t, types.ServerSideEncryptionAes256, head.ServerSideEncryption, size)
		require.Equal(t, types.StorageClassStandardIa, head.StorageClass, size)
		require.Equal(t, map[string]string{"owner": "pinot"}, head.Metadata, size)
		require.Equal(t, "application/gzip", *head.ContentType, size)
		tags, err := server.Client.GetObjectTagging(ctx, &s3.GetObjectTaggingInput{Bucket: bucket, Key: key})
		require.NoError(t, err)
		require.ElementsMatch(t, []types.Tag{
			{Key: aws.String("team"), Value: aws.String("data eng")}, {Key: aws.String("tier"), Value: aws.String("a+b")},
		}, tags.TagSet, size)
	}
}

func versionedBucket(t *testing.T, server *servers.SeaweedFS) string {
	t.Helper()
	bucket := server.Bucket(t)
	_, err := server.Client.PutBucketVersioning(t.Context(), &s3.PutBucketVersioningInput{
		Bucket: &bucket, VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
	})
	require.NoError(t, err)
	return bucket
}

func TestOldVersionsAreNamedAndProbesLeaveNone(t *testing.T) {
	ctx, server := t.Context(), servers.SharedSeaweedFS(t)
	bucket := versionedBucket(t, server)
	store := open(t, "s3://"+bucket+"/p", server.Options())
	object := storetest.Put(t, store, "t/k", "first")
	var want, got []string
	for i := range 5 {
		want = append(want, object.VersionID)
		var err error
		object, err = store.Replace(ctx, "t/k", object.Version, strings.NewReader(strconv.Itoa(i)))
		require.NoError(t, err)
	}
	deleted := storetest.Put(t, store, "t/deleted", "rows")
	require.NoError(t, store.DeleteIfUnchanged(ctx, deleted.Key, deleted.Version))
	for old, err := range store.OldVersions(ctx, "t") {
		require.NoError(t, err)
		got = append(got, old.VersionID)
	}
	require.ElementsMatch(t, append(want, deleted.VersionID), got)
	require.Equal(t, []string{"t/k"}, storetest.Keys(t, store.List(ctx, "")))

	all, err := server.Client.ListObjectVersions(ctx, &s3.ListObjectVersionsInput{Bucket: &bucket})
	require.NoError(t, err)
	for _, version := range all.Versions {
		require.NotContains(t, *version.Key, ".segpurge")
	}
}
