//go:build integration

package deploy_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/integration/internal/servers"
	"github.com/segpurge/segpurge/internal/fixture"
)

func TestAlertsFireWhenTheyShould(t *testing.T) {
	succeed(t, "promtool", "test", "rules", "testdata/alerts_test.yaml")
}

// seriesSelector matches a series of ours, with its label matchers.
var seriesSelector = regexp.MustCompile(`(segpurge_\w+)(\{[^}]*\})?`)

func TestQueriesFindTheSeriesOfARealPurge(t *testing.T) {
	store, tables := fixture.PinotTable(t, "spans")
	records := t.TempDir()
	rendered := render(t, least, "--set", fmt.Sprintf("tables.controller=,tables.store=%s,tables.configs=%s", store, tables),
		"--set", fmt.Sprintf("receipts=%s,extraVolumeMounts[0].mountPath=%[1]s", records),
		"--set=minion.autoscaling.mode=keda,monitoring.serviceMonitor=true,monitoring.alerts=true,monitoring.dashboard=true")
	redis := servers.StartRedis(t)
	scheduler, minion := start(t, rendered, "scheduler", redis), start(t, rendered, "minion", redis)
	programs.Run(t, 0, []string{"SEGPURGE_TOKEN=" + madeUp("token")},
		"segpurge", "run", "--scheduler", scheduler.URL(t), "--table", "spans", "--where", "userId = 'user-erase-me'", "--yes")
	prometheus := startPrometheus(t, rendered, scheduler.URL(t))

	metrics, err := get(scheduler.URL(t)+"/metrics", madeUp(rendered["TriggerAuthentication/segpurge"].Get("spec.secretTargetRef.0.key").Str))
	require.NoError(t, err)
	require.Contains(t, metrics, "\n"+rendered["ScaledObject/segpurge-minion"].Get("spec.triggers.0.metadata.valueLocation").Str+" 0\n")

	// A healthy fleet gives an alert no result, so each series in it is looked for alone.
	alerts := rendered["PrometheusRule/segpurge"].Get("spec.groups.0.rules.#.expr").Array()
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		prometheus.query(t, alert.Str)
		prometheus.requireSeries(t, alert.Str)
	}

	dashboard := gjson.Parse(rendered["ConfigMap/segpurge-dashboard"].Get(`data.segpurge\.json`).Str)
	checkDashboard(t, prometheus, dashboard)
	for _, series := range seriesSelector.FindAllStringSubmatch(metrics, -1) {
		require.Contains(t, dashboard.Raw, series[1]+"{", "the dashboard shows every series")
	}

	for _, process := range []*programs.Process{minion, scheduler} {
		process.Signal(t, syscall.SIGTERM)
		process.Wait(t, 0)
	}
}

func checkDashboard(t *testing.T, prometheus prometheus, dashboard gjson.Result) {
	prometheus.requireSeries(t, dashboard.Get(`templating.list.#(name="job").query`).Str)
	variables := strings.NewReplacer("$job", "segpurge", "$__interval", "2m")
	shown := map[string]string{}
	for _, panel := range dashboard.Get("panels").Array() {
		for _, target := range panel.Get("targets").Array() {
			query := variables.Replace(target.Get("expr").Str)
			prometheus.requireSeries(t, query)
			result := prometheus.query(t, query)
			require.NotEmpty(t, result, query)
			if label, ok := strings.CutPrefix(target.Get("legendFormat").Str, "{{"); ok {
				require.NotEmpty(t, result[0].Get("metric."+strings.TrimSuffix(label, "}}")).Str, "the legend of %s", query)
			}
			shown[panel.Get("title").Str] = result[0].Get("value.1").Str
		}
	}
	require.Subset(t, shown, map[string]string{"Rows purged": "20", "Jobs by result": "4", "Minions": "1", "Queue depth": "0"})
}

// start runs a container's command as a process, on loopback and with a folder for its work volume, until it is ready.
func start(t *testing.T, rendered objects, program string, redis *servers.Redis) *programs.Process {
	env, command := rendered.process(program, func(key string) string {
		if key == "redis-url" {
			return redis.URL
		}
		return madeUp(key)
	})
	container, work := rendered.pod(program).Get("containers.0"), t.TempDir()
	for i := range env {
		env[i] = strings.Replace(env[i], "="+container.Get("volumeMounts.0.mountPath").Str, "="+work, 1)
	}
	for i := range command {
		command[i] = strings.Replace(command[i], "=:"+container.Get("ports.0.containerPort").Raw, "=127.0.0.1:0", 1)
	}
	process := programs.Start(t, env, command[0], command[1:]...)
	_, err := get(process.URL(t)+container.Get("readinessProbe.httpGet.path").Str, "")
	require.NoError(t, err)
	return process
}

func get(address, token string) (string, error) {
	request, err := http.NewRequest(http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

// prometheus is the URL to which a query is appended.
type prometheus string

// startPrometheus scrapes a scheduler as the chart's ServiceMonitor says, until it has the two samples that a rate needs.
func startPrometheus(t *testing.T, rendered objects, scheduler string) prometheus {
	endpoint := rendered["ServiceMonitor/segpurge"].Get("spec.endpoints.0")
	config := filepath.Join(t.TempDir(), "prometheus.yaml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil,
		`scrape_configs: [{job_name: segpurge, scrape_interval: 2s, metrics_path: %s, authorization: {credentials: %s}, static_configs: [{targets: [%q]}]}]`,
		endpoint.Get("path").Str, madeUp(endpoint.Get("authorization.credentials.key").Str), strings.TrimPrefix(scheduler, "http://")), 0o600))
	ports, err := servers.FreePorts(1)
	require.NoError(t, err)
	address := "127.0.0.1:" + ports[0]
	p := prometheus("http://" + address + "/api/v1/query?query=")
	programs.Start(t, nil, "prometheus", "--config.file="+config, "--storage.tsdb.path=data", "--web.listen-address="+address).Until(t, func() bool {
		result, err := p.try("count_over_time(segpurge_minions[1m]) >= 2")
		return err == nil && len(result) > 0
	})
	return p
}

func (p prometheus) try(query string) ([]gjson.Result, error) {
	reply, err := get(string(p)+url.QueryEscape(query), "")
	return gjson.Get(reply, "data.result").Array(), err
}

func (p prometheus) query(t *testing.T, query string) []gjson.Result {
	result, err := p.try(query)
	require.NoError(t, err, query)
	return result
}

func (p prometheus) requireSeries(t *testing.T, query string) {
	selectors := seriesSelector.FindAllString(query, -1)
	require.NotEmpty(t, selectors, query)
	for _, selector := range selectors {
		require.NotEmpty(t, p.query(t, selector), "no series is %s", selector)
	}
}
