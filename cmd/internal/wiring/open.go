package wiring

import (
	"context"
	"os"
	"path/filepath"

	"github.com/segpurge/segpurge/lake/delta"
	"github.com/segpurge/segpurge/lake/iceberg"
	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/cluster"
	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

func (p *Places) openStore(ctx context.Context, workers int, kept int64) (table.Catalog, error) {
	store, err := segstore.Open(ctx, p.Store, p.Options())
	if err != nil {
		return nil, err
	}
	options := pinot.StoreOptions{TablesDir: p.Tables, AppendOnly: p.AppendOnly, Workers: workers, Memory: kept, CacheDir: p.CacheDir}
	if cache, err := os.UserCacheDir(); err == nil && options.CacheDir == "" {
		options.CacheDir = filepath.Join(cache, "segpurge", "segments")
	}
	return pinot.OpenStore(store, options)
}

func (p *Places) openCluster() (table.Catalog, error) {
	return cluster.New(cluster.Options{
		Connection: pinotapi.Config{
			Controller: p.Controller, Broker: p.Broker, Scheme: p.PinotScheme, Database: p.Database,
			Username: p.PinotUser, Password: p.PinotPassword, Token: p.PinotToken,
			CAFile: p.PinotCA, CertFile: p.PinotCert, KeyFile: p.PinotKey,
		},
		Storage: p.Options(), MaxRefreshes: int(p.MaxRefreshes), RefreshWait: p.RefreshWait,
	})
}

func (p *Places) openIceberg(ctx context.Context, location string) (table.Catalog, error) {
	return iceberg.Open(ctx, location, p.icebergOptions())
}

func (p *Places) icebergOptions() iceberg.Options {
	return iceberg.Options{
		Storage: p.Options(), OrphanAge: p.OrphanAge, Warehouse: p.IcebergWarehouse,
		Token: p.IcebergToken, Credential: p.IcebergCredential, Scope: p.IcebergScope, AuthURL: p.IcebergAuthURL,
		SigningName: p.IcebergSigningName, SigningRegion: p.IcebergSigningRegion,
	}
}

func (p *Places) openDelta(ctx context.Context, location string) (table.Catalog, error) {
	return delta.Open(ctx, location, p.deltaOptions())
}

func (p *Places) deltaOptions() delta.Options {
	return delta.Options{Storage: p.Options(), OrphanAge: p.OrphanAge}
}
