package servers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/segstore"
)

// What a client of the test server signs with.
const (
	AccessKey = "test-access-key"
	SecretKey = "test-secret-key"
	Region    = "us-east-1"
)

const identities = `{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List", "Tagging"],
	"credentials": [{"accessKey": "` + AccessKey + `", "secretKey": "` + SecretKey + `"}]}]}`

// By default a bucket gets seven volumes, with pauses between them while the server is young.
const oneVolumeAtATime = "[master.volume_growth]\ncopy_1 = 1\n"

// SeaweedOptions say what a SeaweedFS server offers beyond S3.
type SeaweedOptions struct {
	// Iceberg also starts the Iceberg REST catalog.
	Iceberg bool
	// Anonymous accepts unsigned requests, and requests signed with any key.
	Anonymous bool
}

// SeaweedFS is a running S3 server.
type SeaweedFS struct {
	// Endpoint is the S3 URL, and IcebergURL the REST catalog's, if it was asked for.
	Endpoint, IcebergURL string
	// Master is the host:port that `weed shell -master` takes.
	Master  string
	Client  *s3.Client
	dir     string
	ports   []string
	process *process
}

var shared struct {
	sync.Mutex
	servers map[SeaweedOptions]*SeaweedFS
}

// SharedSeaweedFS returns the test binary's S3 server, starting it on first use. TestMain must call programs.Main or StopShared.
func SharedSeaweedFS(t testing.TB) *SeaweedFS {
	t.Helper()
	return SharedSeaweedFSWith(t, SeaweedOptions{})
}

// SharedSeaweedFSWith is SharedSeaweedFS with one server for each set of options.
func SharedSeaweedFSWith(t testing.TB, options SeaweedOptions) *SeaweedFS {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.servers == nil {
		shared.servers = map[SeaweedOptions]*SeaweedFS{}
		require.NoError(t, os.Setenv("AWS_EC2_METADATA_DISABLED", "true"))
	}
	if shared.servers[options] == nil {
		server, err := startSeaweedFS(options)
		require.NoError(t, err)
		shared.servers[options] = server
	}
	return shared.servers[options]
}

// StopShared ends the shared servers and removes their data.
func StopShared() {
	shared.Lock()
	defer shared.Unlock()
	for _, server := range shared.servers {
		server.process.kill()
		os.RemoveAll(server.dir)
		for _, port := range server.ports {
			sockets, _ := filepath.Glob("/tmp/seaweedfs-*-grpc-" + port + ".sock") // No flag moves these.
			for _, socket := range sockets {
				os.Remove(socket)
			}
		}
	}
	shared.servers = nil
}

func startSeaweedFS(options SeaweedOptions) (*SeaweedFS, error) {
	dir, err := os.MkdirTemp("", "seaweedfs-")
	if err != nil {
		return nil, err
	}
	s := &SeaweedFS{dir: dir}
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600),
		os.WriteFile(filepath.Join(dir, "master.toml"), []byte(oneVolumeAtATime), 0o600))
	if err == nil {
		err = onFreePorts(len(portFlags), func(ports []string) error { return s.launch(options, ports) })
	}
	if err != nil {
		os.RemoveAll(dir)
		return nil, err
	}
	return s, nil
}

var portFlags = []string{
	"s3.port", "s3.port.iceberg", "master.port", "master.port.grpc", "s3.port.grpc",
	"volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc",
}

func (s *SeaweedFS) launch(options SeaweedOptions, ports []string) error {
	data, err := os.MkdirTemp(s.dir, "data")
	if err != nil {
		return err
	}
	s.ports = ports
	s.Endpoint, s.Master = "http://"+loopback+":"+ports[0], loopback+":"+ports[2]+"."+ports[3]
	if s.IcebergURL = "http://" + loopback + ":" + ports[1]; !options.Iceberg {
		s.IcebergURL, ports[1] = "", "0"
	}
	args := []string{
		"server", "-s3", "-dir=" + data, "-ip=" + loopback, "-ip.bind=" + loopback, "-master.telemetry=false",
		// Each bucket takes volumes of its own.
		"-volume.max=5000", "-master.volumeSizeLimitMB=1024", "-volume.minFreeSpace=100MiB",
		"-master.peers=none", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
	}
	if !options.Anonymous {
		args = append(args, "-s3.config="+filepath.Join(s.dir, "s3.json"))
	}
	for i, flag := range portFlags {
		args = append(args, "-"+flag+"="+ports[i])
	}
	s.Client = s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint, UsePathStyle: true, Region: Region, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
	})
	s.process, err = start(s.dir, "weed", args, s.ready)
	return err
}

// ready stores an object, since S3 answers before the volume server has joined.
func (s *SeaweedFS) ready(ctx context.Context) error {
	bucket := aws.String("ready")
	if _, err := s.Client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: bucket}); err != nil {
		if _, err := s.Client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: bucket}); err != nil {
			return err
		}
	}
	_, err := s.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: bucket, Body: strings.NewReader(strings.Repeat("x", 4096))})
	if err != nil || s.IcebergURL == "" {
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(s.IcebergURL, "http://"))
	if err != nil {
		return fmt.Errorf("the Iceberg catalog: %w", err)
	}
	return conn.Close()
}

// Bucket makes an empty bucket and returns its name.
func (s *SeaweedFS) Bucket(t testing.TB) string {
	t.Helper()
	name := "test-" + strings.ToLower(rand.Text())
	_, err := s.Client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name})
	require.NoError(t, err)
	return name
}

// Options are what segstore.Open needs to reach the server.
func (s *SeaweedFS) Options() segstore.Options {
	return segstore.Options{
		Endpoint: s.Endpoint, Region: Region, AccessKey: AccessKey, SecretKey: SecretKey, JournalDir: filepath.Join(s.dir, "journal"),
	}
}

// Env is what a child process needs to reach the server, as KEY=value.
func (s *SeaweedFS) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.Endpoint, "AWS_REGION=" + Region, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey,
	}
}

// Upload copies a local folder's files to a location such as s3://bucket/prefix.
func (s *SeaweedFS) Upload(t testing.TB, dir, location string) {
	t.Helper()
	s.copy(t, dir, location)
}

// Download copies the objects at a location such as s3://bucket/prefix into a new folder, and returns it.
func (s *SeaweedFS) Download(t testing.TB, location string) string {
	t.Helper()
	dir := t.TempDir()
	s.copy(t, location, dir)
	return dir
}

func (s *SeaweedFS) copy(t testing.TB, from, to string) {
	t.Helper()
	source, err := segstore.Open(t.Context(), from, s.Options())
	require.NoError(t, err)
	target, err := segstore.Open(t.Context(), to, s.Options())
	require.NoError(t, err)
	for object, err := range source.List(t.Context(), "") {
		require.NoError(t, err)
		body, _, err := source.Get(t.Context(), object.Key)
		require.NoError(t, err)
		_, err = target.Put(t.Context(), object.Key, body)
		require.NoError(t, err)
		require.NoError(t, body.Close())
	}
}
