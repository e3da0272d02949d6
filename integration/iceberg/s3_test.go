//go:build integration

package iceberg_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	iceio "github.com/apache/iceberg-go/io"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/lakejudge"
	"github.com/segpurge/segpurge/integration/internal/servers"
	"github.com/segpurge/segpurge/lake/iceberg"
	. "github.com/segpurge/segpurge/lake/iceberg/icebergtest" //nolint:revive // It is the vocabulary of these tests.
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

const (
	firstRows = `[{"id":1,"name":"ann","city":"oslo"},{"id":2,"name":"zz-erase-me","city":"oslo"},{"id":3,"city":"oslo"},{"id":4,"name":"bob","city":"rome"}]`
	laterRows = `[{"id":5,"name":"cy","city":"rome"},{"id":6,"name":"zz-erase-me","city":"rome"},{"id":7,"name":"dee"}]`
	byName    = "name = '" + marker + "'"
)

// bucketIO lets iceberg-go, as the other engine in these tests, reach S3 through segstore.
type bucketIO struct {
	ctx     context.Context
	options segstore.Options
}

func (b bucketIO) ReadFile(name string) ([]byte, error) {
	store, key, err := segstore.OpenParent(b.ctx, name, b.options)
	if err != nil {
		return nil, err
	}
	data, _, err := segstore.ReadAll(b.ctx, store, key, iceberg.MaxMetadataBytes)
	return data, err
}

func (b bucketIO) Open(name string) (iceio.File, error) {
	data, err := b.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return iceio.FS(struct{ fs.FS }{fstest.MapFS{"file": {Data: data}}}).Open("file")
}

func (b bucketIO) Remove(string) error { return errors.ErrUnsupported }

func (b bucketIO) WriteFile(name string, data []byte) error {
	store, key, err := segstore.OpenParent(b.ctx, name, b.options)
	if err == nil {
		_, err = store.Put(b.ctx, key, bytes.NewReader(data))
	}
	return err
}

func (b bucketIO) Create(name string) (iceio.FileWriter, error) {
	return &upload{to: b, name: name}, nil
}

type upload struct {
	bytes.Buffer
	to   bucketIO
	name string
}

func (u *upload) Close() error { return u.to.WriteFile(u.name, u.Bytes()) }

// seaweed starts the server, and lends its buckets to iceberg-go for the length of a test.
func seaweed(t *testing.T) *servers.SeaweedFS {
	server := servers.SharedSeaweedFSWith(t, servers.SeaweedOptions{Iceberg: true})
	for _, variable := range server.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	iceio.Register("s3", func(ctx context.Context, _ *url.URL, _ map[string]string) (iceio.IO, error) {
		return bucketIO{ctx, server.Options()}, nil
	})
	t.Cleanup(func() { iceio.Unregister("s3") })
	return server
}

// createTableBucket makes the bucket in which the catalog keeps its tables.
func createTableBucket(t *testing.T, server *servers.SeaweedFS, name string) {
	body := `{"name": "` + name + `"}`
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, server.Endpoint+"/buckets", strings.NewReader(body))
	require.NoError(t, err)
	sum := sha256.Sum256([]byte(body))
	request.Header.Set("Content-Type", "application/x-amz-json-1.1")
	request.Header.Set("X-Amz-Content-Sha256", hex.EncodeToString(sum[:]))
	keys := aws.Credentials{AccessKeyID: servers.AccessKey, SecretAccessKey: servers.SecretKey}
	require.NoError(t, v4.NewSigner().SignHTTP(t.Context(), keys, request, hex.EncodeToString(sum[:]), "s3tables", servers.Region, time.Now()))
	reply, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, reply.StatusCode, string(text))
}

func TestSeaweedFSsCatalog(t *testing.T) {
	server := seaweed(t)
	createTableBucket(t, server, "warehouse")
	engine, err := rest.NewCatalog(t.Context(), "test", server.IcebergURL, rest.WithSigV4RegionSvc(servers.Region, "s3"))
	require.NoError(t, err)
	options := iceberg.Options{Storage: server.Options(), SigningName: "s3", SigningRegion: servers.Region}

	for _, version := range []string{"2", "3"} {
		t.Run("v"+version, func(t *testing.T) {
			x := NewIn(t, engine, Spec{Version: version, Partition: []ice.PartitionField{By(3, "city", ice.IdentityTransform{})}})
			d := Drive(t, server.IcebergURL, Name, options)
			lastMetadata := x.Load().MetadataLocation()
			t.Cleanup(func() {
				ctx := context.WithoutCancel(t.Context())
				inventory, err := d.Catalog.Inventory(ctx, Name, false)
				require.NoError(t, err)
				require.True(t, inventory.CatalogDeletes)
				require.NoError(t, d.Catalog.RemovePointer(ctx, Name, false))
				_, err = d.Catalog.Resolve(ctx, Name)
				require.ErrorIs(t, err, table.ErrNotFound)
				_, err = bucketIO{ctx, server.Options()}.ReadFile(lastMetadata)
				require.ErrorIs(t, err, segstore.ErrNotFound, "the catalog no longer deletes files with the pointer")
				require.NoError(t, engine.DropNamespace(ctx, []string{"db"}))
			})
			x.Append(firstRows)
			x.Append(laterRows)
			names, err := d.Catalog.Tables(t.Context())
			require.NoError(t, err)
			require.Equal(t, []string{Name}, names)

			if version == "3" {
				// The server's table buckets store no .puffin file, so vectors need a data path in an ordinary bucket.
				require.ErrorContains(t, d.Settle(t.Context(), d.Stage(d.Request("id = 1", hide))), "AccessDenied")
				require.Len(t, x.IDs(), 7)
				x.Update(icetable.NewSetPropertiesUpdate(ice.Properties{"write.data.path": "s3://" + server.Bucket(t) + "/vectors"}))
			}
			late := d.Stage(d.Request("id = 3", hide))
			d.Run("id IN (1, 2)", hide)
			require.ErrorIs(t, d.Settle(t.Context(), late), table.ErrStale)
			require.Equal(t, []int64{3, 4, 5, 6, 7}, x.IDs())

			location := x.Load().Location()
			require.NotEmpty(t, lakejudge.Grep(t, server.Download(t, location), marker))
			verification := d.Run(byName, Erase)
			require.EqualValues(t, 1, Counts(verification)["hidden"])
			require.Empty(t, verification.Remaining)
			require.Equal(t, []int64{3, 4, 5, 7}, x.IDs())
			require.EqualValues(t, version[0]-'0', x.Load().Metadata().Version())
			require.Empty(t, lakejudge.Grep(t, server.Download(t, location), marker))
		})
	}
}

// layoutOnS3 is as much of a catalog as NewIn and a Table need, for one table in the Hadoop layout on S3.
type layoutOnS3 struct {
	catalog.Catalog
	location string
	files    bucketIO
}

func (l layoutOnS3) file(version int) string {
	return fmt.Sprintf("%s/metadata/v%d.metadata.json", l.location, version)
}

func (l layoutOnS3) newest() (version int, text []byte) {
	for ; ; version++ {
		next, err := l.files.ReadFile(l.file(version + 1))
		if err != nil {
			return version, text
		}
		text = next
	}
}

func (l layoutOnS3) write(metadata icetable.Metadata) (icetable.Metadata, string, error) {
	version, _ := l.newest()
	text, err := json.Marshal(metadata)
	if err != nil {
		return nil, "", err
	}
	return metadata, l.file(version + 1), l.files.WriteFile(l.file(version+1), text)
}

func (l layoutOnS3) CreateNamespace(context.Context, icetable.Identifier, ice.Properties) error {
	return nil
}

func (l layoutOnS3) CreateTable(_ context.Context, _ icetable.Identifier, schema *ice.Schema, _ ...catalog.CreateTableOpt) (*icetable.Table, error) {
	metadata, err := icetable.NewMetadata(schema, ice.UnpartitionedSpec, icetable.UnsortedSortOrder, l.location, ice.Properties{"format-version": "3"})
	if err == nil {
		_, _, err = l.write(metadata)
	}
	return nil, err
}

func (l layoutOnS3) LoadTable(_ context.Context, name icetable.Identifier) (*icetable.Table, error) {
	version, text := l.newest()
	metadata, err := icetable.ParseMetadataBytes(text)
	return icetable.New(name, metadata, l.file(version), iceio.LoadFSFunc(nil, l.location), l), err
}

func (l layoutOnS3) CommitTable(ctx context.Context, name icetable.Identifier, _ []icetable.Requirement, updates []icetable.Update) (icetable.Metadata, string, error) {
	base, err := l.LoadTable(ctx, name)
	if err != nil {
		return nil, "", err
	}
	next, err := icetable.UpdateTableMetadata(base.Metadata(), updates, base.MetadataLocation())
	if err != nil {
		return nil, "", err
	}
	return l.write(next)
}

func TestTheHadoopLayoutOnS3(t *testing.T) {
	server := seaweed(t)
	for _, versioned := range []bool{false, true} {
		bucket := server.Bucket(t)
		if versioned {
			_, err := server.Client.PutBucketVersioning(t.Context(), &s3.PutBucketVersioningInput{
				Bucket: &bucket, VersioningConfiguration: &s3types.VersioningConfiguration{Status: s3types.BucketVersioningStatusEnabled},
			})
			require.NoError(t, err)
		}
		location := "s3://" + bucket + "/db/people"
		x := NewIn(t, layoutOnS3{location: location, files: bucketIO{t.Context(), server.Options()}}, Spec{})
		x.Append(firstRows)
		x.Append(laterRows)
		x.Hide(1)

		d := Drive(t, "s3a://"+bucket, Name, iceberg.Options{Storage: server.Options()})
		d.Run("id = 2", hide)
		require.Equal(t, []int64{3, 4, 5, 6, 7}, x.IDs())
		verification := d.Run(byName, Erase)
		require.Equal(t, []int64{3, 4, 5, 7}, x.IDs())
		require.Empty(t, lakejudge.Grep(t, server.Download(t, location), marker))
		require.Empty(t, Incomplete(verification))
		require.Equal(t, versioned, strings.Contains(fmt.Sprint(verification.Remaining), "object version"))
	}
}
