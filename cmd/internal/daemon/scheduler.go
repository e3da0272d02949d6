package daemon

import (
	"context"
	"crypto/tls"
	"time"

	"go.uber.org/zap"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/cmd/internal/keysource"
	"github.com/segpurge/segpurge/cmd/internal/wiring"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
)

type scheduler struct {
	common

	Listen       string        `group:"REST API" default:"127.0.0.1:8090" help:"The address of the API. Any but a loopback address needs a token."`
	Token        string        `group:"REST API" placeholder:"SECRET" help:"The bearer token that guards every route but /healthz."`
	ReadToken    string        `group:"REST API" placeholder:"SECRET" help:"A second token, which may only read and dry-run."`
	TLSCert      string        `group:"REST API" name:"tls-cert" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate."`
	TLSKey       string        `group:"REST API" name:"tls-key" placeholder:"FILE" help:"That certificate's key."`
	WriteTimeout time.Duration `group:"REST API" default:"60s" help:"Bounds each request; 0s for no bound. A request that is not done a tenth earlier, at most 5s, is answered 503."`
	MaxBody      wiring.Size   `group:"REST API" default:"128MiB" help:"Bounds a request's body, in which a key file is base64; 0 for no bound."`
	RateLimit    uint16        `group:"REST API" default:"100" help:"Requests a second from one client, with bursts of twice as many; 0 for no bound."`

	KeyRoot        []string      `group:"Tasks" placeholder:"DIR|URL" help:"A folder or S3 prefix under which requests may name key files. May be repeated."`
	Hold           time.Duration `group:"Tasks" default:"0s" help:"How long every task waits, and can be cancelled, before it starts."`
	QueueRetention time.Duration `group:"Tasks" default:"24h" help:"How long the queue dashboard shows a finished subtask."`

	wiring.Dropping
	wiring.Receipts `group:"Receipts"`
}

func (s *scheduler) serve(ctx context.Context, log *zap.Logger) error {
	tokens := api.Tokens{Full: s.Token, Read: s.ReadToken}
	if err := tokens.Check(s.Listen); err != nil {
		return wiring.AsRefusal("token", err)
	}
	if s.WriteTimeout < 0 {
		return table.Refuse(wiring.RuleUsage, "--write-timeout may not be negative")
	}
	secure, err := s.tlsConfig()
	if err != nil {
		return err
	}
	linked, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer linked.Close()
	core, err := s.newScheduler(ctx, linked, log)
	if err != nil {
		return err
	}
	routes := api.New(api.Config{
		Scheduler: core, Redis: linked.redis, Log: log, Tokens: tokens, Database: s.Database, Version: wiring.Version(),
		WriteTimeout: s.WriteTimeout, MaxBody: int64(s.MaxBody), Rate: int(s.RateLimit),
	})
	defer routes.Close()
	server := routes.HTTPServer()
	server.TLSConfig = secure
	defer log.Info("scheduler stopped")
	return linked.run(ctx, log, core.Run, func(ctx context.Context) error { return serveHTTP(ctx, log, server, s.Listen, s.ShutdownTimeout) })
}

func (s *scheduler) tlsConfig() (*tls.Config, error) {
	if s.TLSCert == "" && s.TLSKey == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(s.TLSCert, s.TLSKey)
	if err != nil {
		return nil, table.Refuse(wiring.RuleUsage, "--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, nil
}

func (s *scheduler) newScheduler(ctx context.Context, linked *connections, log *zap.Logger) (*tasks.Scheduler, error) {
	keys, err := keysource.Under(ctx, s.KeyRoot, s.Options())
	if err != nil {
		return nil, wiring.AsRefusal(wiring.RuleUsage, err)
	}
	receiptKey, err := s.GivenKey()
	if err != nil {
		return nil, err
	}
	if len(receiptKey) == 0 {
		log.Warn("the receipt key is kept in Redis, and receipts cannot be checked once that is lost: set SEGPURGE_RECEIPT_KEY")
	}
	archive, err := s.OpenArchive(ctx, &s.Places)
	if err != nil {
		return nil, err
	}
	if err := archive.Probe(ctx); err != nil {
		return nil, err
	}
	log.Info("receipts are kept", zap.String("location", archive.Location("")))
	return tasks.NewScheduler(tasks.SchedulerConfig{
		Redis: linked.redis, Catalog: linked.catalog, Log: log, Policy: s.Policy(), Keys: keys,
		Receipts: archive, ReceiptKey: receiptKey, Hold: s.Hold, QueueRetention: s.QueueRetention,
		Lakes: s.OpenLakes(linked.catalog, s.LakeRoot, log), PurgeTimeout: s.PurgeTimeout,
	}), nil
}
