package wiring

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/segpurge/segpurge/cmd/internal/catalogs"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
)

// RuleUsage is the rule that flags break when they do not go together.
const RuleUsage = "usage"

// Places are the flags that say where tables are.
type Places struct {
	Store      string   `group:"Where the tables are" placeholder:"DIR|URL" predictor:"path" help:"A Pinot deep store with no cluster: a folder or s3://bucket/prefix that holds TABLE/SEGMENT."`
	Tables     string   `group:"Where the tables are" placeholder:"DIR" predictor:"path" help:"The store's Pinot configs, as TABLE/table.json and TABLE/schema.json."`
	AppendOnly bool     `group:"Where the tables are" help:"Your word that no table of the store is an upsert table. A purge needs this or --tables."`
	Controller string   `group:"Where the tables are" placeholder:"URL" help:"The controller of a live Pinot cluster."`
	Iceberg    []string `group:"Where the tables are" placeholder:"[LABEL=]LOCATION" predictor:"path" help:"An Iceberg table's folder, a Hadoop warehouse or a REST catalog. May be repeated."`
	Delta      []string `group:"Where the tables are" placeholder:"[LABEL=]LOCATION" predictor:"path" help:"A Delta table's folder or s3:// URL. May be repeated."`

	Cluster  `group:"Pinot cluster"`
	Lakes    `group:"Lake tables"`
	Storage  `group:"S3"`
	CacheDir string `group:"Resources" placeholder:"DIR" predictor:"path" help:"Where a store's segment metadata, and a minion's dv-puffin-cache, are kept between runs. The default is in the user's cache folder."`
}

// Cluster are the flags of --controller.
type Cluster struct {
	Broker        string        `placeholder:"URL" help:"A broker. The default is those that the controller names."`
	PinotScheme   string        `placeholder:"http|https" help:"The scheme of the brokers and servers. The default is the controller's."`
	PinotUser     string        `placeholder:"NAME" help:"The user for basic authentication."`
	PinotPassword string        `placeholder:"SECRET" help:"That user's password."`
	PinotToken    string        `placeholder:"SECRET" help:"A bearer token."`
	PinotCA       string        `name:"pinot-ca" placeholder:"FILE" predictor:"path" help:"PEM certificates to trust instead of the system's."`
	PinotCert     string        `placeholder:"FILE" predictor:"path" help:"A client certificate."`
	PinotKey      string        `placeholder:"FILE" predictor:"path" help:"That certificate's key."`
	Database      string        `placeholder:"NAME" help:"The database of tables whose names have none."`
	MaxRefreshes  uint16        `default:"4" help:"Uploads and refreshes in flight on one table, over all minions."`
	RefreshWait   time.Duration `default:"30s" help:"How long a replica may lag before it is reloaded."`
}

// Lakes are the flags of --iceberg and --delta.
type Lakes struct {
	IcebergToken         string        `placeholder:"SECRET" help:"A REST catalog's bearer token."`
	IcebergCredential    string        `placeholder:"ID:SECRET" help:"An OAuth2 client of a REST catalog."`
	IcebergScope         string        `placeholder:"SCOPE" help:"That client's scope."`
	IcebergAuthURL       string        `name:"iceberg-auth-url" placeholder:"URL" help:"Where that client gets its token. The default is the catalog."`
	IcebergWarehouse     string        `placeholder:"NAME" help:"One of a REST catalog's warehouses."`
	IcebergSigningName   string        `placeholder:"NAME" help:"Sign requests to a REST catalog for this AWS service, such as glue or s3tables."`
	IcebergSigningRegion string        `placeholder:"REGION" help:"The region of those signatures."`
	OrphanAge            time.Duration `default:"72h" help:"How old a file that no snapshot names must be before an erasure deletes it."`
}

// Storage are the flags of S3. Credentials come from the standard AWS environment.
type Storage struct {
	S3Endpoint string `name:"s3-endpoint" env:"SEGPURGE_S3_ENDPOINT" placeholder:"URL" help:"An S3 server other than AWS. The default is AWS_ENDPOINT_URL."`
	S3Region   string `name:"s3-region" env:"SEGPURGE_S3_REGION" placeholder:"REGION" help:"The default is AWS_REGION."`
}

// Options gives the settings that every store is opened with.
func (s Storage) Options() segstore.Options {
	return segstore.Options{Endpoint: s.S3Endpoint, Region: s.S3Region}
}

// Any reports whether a place was given.
func (p *Places) Any() bool {
	return p.Store != "" || p.Controller != "" || len(p.Iceberg) > 0 || len(p.Delta) > 0
}

// Open combines the places, touching none of them. kept is the memory in which a store may keep segments that a
// listing read, which helps only a purge in the same process.
func (p *Places) Open(ctx context.Context, workers int, kept int64) (*catalogs.Catalog, error) {
	var members []*catalogs.Member
	var failures []error
	add := func(kind table.Kind, label string, catalog table.Catalog, err error) {
		if failures = append(failures, err); err == nil {
			members = append(members, &catalogs.Member{Catalog: catalog, Kind: kind, Label: label})
		}
	}
	switch {
	case p.Store != "" && p.Controller != "":
		return nil, table.Refuse(RuleUsage, "--store is for segments that no cluster serves, so it does not go with --controller")
	case p.Store != "":
		catalog, err := p.openStore(ctx, workers, kept)
		add(table.Pinot, string(table.Pinot), catalog, err)
	case p.Controller != "":
		catalog, err := p.openCluster()
		add(table.Pinot, string(table.Pinot), catalog, err)
	}
	for _, given := range p.Iceberg {
		label, location := splitLabel(given, table.Iceberg)
		catalog, err := p.openIceberg(ctx, location)
		add(table.Iceberg, label, catalog, err)
	}
	for _, given := range p.Delta {
		label, location := splitLabel(given, table.Delta)
		catalog, err := p.openDelta(ctx, location)
		add(table.Delta, label, catalog, err)
	}
	combined := catalogs.New(members...)
	if err := errors.Join(failures...); err != nil {
		return nil, errors.Join(AsRefusal(RuleUsage, err), combined.Close())
	}
	return combined, nil
}

// locations gives the folders and prefixes that hold tables.
func (p *Places) locations() []string {
	var all []string
	if p.Store != "" {
		all = append(all, p.Store)
	}
	for _, given := range slices.Concat(p.Iceberg, p.Delta) {
		_, location := splitLabel(given, "")
		all = append(all, location)
	}
	return all
}

var labelled = regexp.MustCompile(`^([A-Za-z][\w-]*)=(.*)$`)

func splitLabel(given string, kind table.Kind) (label, location string) {
	if parts := labelled.FindStringSubmatch(given); parts != nil {
		return parts[1], parts[2]
	}
	return string(kind), given
}

// AsRefusal makes an error a refusal under the rule, unless it is nil or one already.
func AsRefusal(rule string, err error) error {
	if _, refused := tasks.RuleOf(err); refused || err == nil {
		return err
	}
	return &table.Refusal{Rule: rule, Err: err}
}
