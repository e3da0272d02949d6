package api_test

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/table"
)

var tokens = api.Tokens{Full: "full-secret", Read: "read-secret"}

// routes gives every route of the OpenAPI document, and those outside it.
func routes() []string {
	all := []string{"GET /metrics", "GET /openapi.json", "GET /queues/", "GET /queues/api/servers", "GET /nowhere"}
	names := strings.NewReplacer("{table}", "spans", "{task}", "t")
	for path, item := range api.OpenAPI().Paths {
		for _, op := range []*huma.Operation{item.Get, item.Post, item.Put, item.Delete} {
			if op != nil {
				all = append(all, op.Method+" "+names.Replace(path))
			}
		}
	}
	return all
}

func TestEveryRouteButHealthNeedsAToken(t *testing.T) {
	h := start(t, setup{Config: api.Config{Tokens: tokens}})
	for _, route := range routes() {
		for _, wrong := range []string{"", "Bearer ", "Bearer full-secre", "full-secret"} {
			h.call(route, configs, "Authorization", wrong).refusal(t, http.StatusUnauthorized, "token")
		}
		got := h.call(route, configs, "Authorization", "Bearer "+tokens.Read)
		if strings.HasPrefix(route, "GET") || strings.HasSuffix(route, "/dryRun") || strings.HasSuffix(route, "/count") {
			require.Contains(t, []int{200, 204, 400, 404}, got.status, route)
		} else {
			got.refusal(t, http.StatusForbidden, "read-token")
		}
	}
	require.Equal(t, http.StatusOK, h.call("GET /healthz", "", "Authorization", "").status)
}

func TestTheDashboardIsReadOnlyForTheReadToken(t *testing.T) {
	h := start(t, setup{Config: api.Config{Tokens: tokens}})
	basic := func(token string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+token))
	}
	const pause = "POST /queues/api/queues/any:pause"
	require.Equal(t, http.StatusOK, h.call("GET /queues/", "", "Authorization", basic(tokens.Read)).status)
	require.Equal(t, http.StatusMethodNotAllowed, h.call(pause, "", "Authorization", basic(tokens.Read)).status)
	h.call(pause, "", "Authorization", basic(tokens.Full), "Sec-Fetch-Site", "cross-site").refusal(t, http.StatusForbidden, "cross-site")
	require.Equal(t, http.StatusNoContent, h.call(pause, "", "Authorization", basic(tokens.Full)).status)
}

func TestWithoutATokenAWebPageIsKeptOut(t *testing.T) {
	h := start(t, setup{})
	body := execute("t", configs)
	h.call("POST /tasks/execute", body, "Sec-Fetch-Site", "cross-site").refusal(t, http.StatusForbidden, "cross-site")
	h.call("POST /tasks/execute", body, "Origin", "http://shop.example").refusal(t, http.StatusForbidden, "cross-site")
	for _, host := range []string{"shop.example:8090", "localhost.shop.example", "127.0.0.1.shop.example"} {
		h.call("POST /tasks/execute", body, "Host", host, "Sec-Fetch-Site", "same-origin").refusal(t, http.StatusForbidden, "host")
		h.call("GET /purges", "", "Host", host).refusal(t, http.StatusForbidden, "host")
	}
	for _, host := range []string{"localhost:8090", "[::1]:8090", "127.0.0.1"} {
		require.JSONEq(t, "[]", h.call("GET /purges", "", "Host", host).body)
	}
}

func TestOnlyLoopbackGoesWithoutAToken(t *testing.T) {
	for _, address := range []string{"127.0.0.1:8090", "[::1]:8090", "localhost:0"} {
		require.NoError(t, api.Tokens{}.Check(address))
	}
	for _, address := range []string{":8090", "0.0.0.0:8090", "[::]:8090", "192.0.2.1:8090", "scheduler.example:8090"} {
		require.ErrorContains(t, api.Tokens{}.Check(address), "needs a token", address)
		require.NoError(t, tokens.Check(address))
	}
	for _, unsafe := range []api.Tokens{{Read: "r"}, {Full: "same", Read: "same"}, {Full: "from a file\n"}} {
		require.Error(t, unsafe.Check("127.0.0.1:8090"))
	}
}

func TestBodiesAndRatesAreBounded(t *testing.T) {
	h := start(t, setup{Config: api.Config{Tokens: tokens, MaxBody: int64(len(configs)), Rate: 2}})
	h.ok("POST "+dryRun, configs)
	h.call("POST "+dryRun, configs+" ").refusal(t, http.StatusRequestEntityTooLarge, "body-size")
	h.call("POST "+dryRun, configs+" ", "Transfer-Encoding", "chunked").refusal(t, http.StatusRequestEntityTooLarge, "body-size")

	var last reply
	for i := 0; i < 100 && last.status != http.StatusTooManyRequests; i++ {
		last = h.call("GET /purges", "", "Authorization", "")
	}
	last.refusal(t, http.StatusTooManyRequests, "rate-limit")
	h.ok("GET /purges", "")
	h.ok("GET /healthz", "")
}

// listing runs a function in place of a table's listing.
type listing struct {
	table.Table
	instead func(context.Context) error
}

func (l listing) List(ctx context.Context, requests []table.Request) ([]table.Listing, error) {
	return make([]table.Listing, len(requests)), l.instead(ctx)
}

func listingBy(timeout time.Duration, instead func(context.Context) error) setup {
	return setup{api.Config{WriteTimeout: timeout}, func(inner table.Table) table.Table { return listing{inner, instead} }}
}

func TestAStuckRequestGetsA503AndItsCauseIsLogged(t *testing.T) {
	release := make(chan struct{})
	h := start(t, listingBy(2*time.Second, func(context.Context) error {
		<-release
		return errors.New("the broker hung")
	}))
	failure := h.call("POST "+dryRun, configs, "X-Request-Id", "from-proxy-1").refusal(t, http.StatusServiceUnavailable, "deadline")
	require.Contains(t, failure.Message, "from-proxy-1")
	close(release)
	require.Eventually(t, func() bool {
		causes := h.logs.FilterField(zap.String("requestId", "from-proxy-1")).FilterFieldKey("cause").All()
		return len(causes) == 1 && causes[0].ContextMap()["cause"] == "the broker hung"
	}, 10*time.Second, 10*time.Millisecond)
}

func TestTheDeadlineFollowsTheTimeouts(t *testing.T) {
	for name, c := range map[string]struct {
		timeout time.Duration
		queryMs string
		want    time.Duration
	}{
		"less a tenth":        {20 * time.Second, "", 18 * time.Second},
		"less at most 5 s":    {time.Minute, "", 55 * time.Second},
		"default query time":  {time.Minute, "30000", 55 * time.Second},
		"a raised query time": {time.Minute, "120000", 145 * time.Second},
		"none":                {0, "120000", 0},
	} {
		t.Run(name, func(t *testing.T) {
			deadlines := make(chan time.Time, 1)
			h := start(t, listingBy(c.timeout, func(ctx context.Context) error {
				deadline, _ := ctx.Deadline()
				deadlines <- deadline
				return nil
			}))
			body := configs
			if c.queryMs != "" {
				body = `{"purge.query.timeout.ms": ` + c.queryMs + "," + configs[1:]
			}
			sent := time.Now()
			h.ok("POST "+dryRun, body)
			if deadline := <-deadlines; c.want == 0 {
				require.Zero(t, deadline)
			} else {
				require.WithinRange(t, deadline.Add(-c.want), sent, time.Now())
			}
		})
	}
}

func TestAPanicIsA500(t *testing.T) {
	h := start(t, listingBy(0, func(context.Context) error { panic(literal) }))
	h.call("POST "+dryRun, configs).refusal(t, http.StatusInternalServerError, "")
	require.Equal(t, 1, h.logs.FilterMessage("panic").Len())
}
