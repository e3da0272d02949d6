//go:build integration

package deploy_test

import (
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/programs"
)

func TestChartPassesLint(t *testing.T) {
	for _, values := range []string{least, most} {
		succeed(t, "helm", "lint", "--strict", chart, values)
	}
}

func TestProgramsAcceptWhatTheChartGivesThem(t *testing.T) {
	for _, values := range []string{least, most} {
		rendered := render(t, values)
		for _, program := range []string{"scheduler", "minion"} {
			env, command := rendered.process(program, madeUp)
			require.NoError(t, programs.Parse(t, env, command))
		}
	}
	env, command := render(t, most).process("minion", madeUp)
	require.Subset(t, command, []string{"--delta=old=s3://archive/a: b #c", "--workers=8", "--pinot-user=purger"})
	require.Subset(t, env, []string{"AWS_SECRET_ACCESS_KEY=" + madeUp("key"), "SEGPURGE_REDIS=" + madeUp("url"), "AWS_REGION=eu-west-1"})
}

func TestAWrongFlagOrVariableFails(t *testing.T) {
	for values, complaint := range map[string]string{
		"minion.extraArgs={--listen=:1}":                          "unknown flag --listen",
		"extraArgs={--memory=plenty}":                             "expected a size",
		"extraEnv[0].name=SEGPURGE_WORKER,extraEnv[0].value=four": "no program reads SEGPURGE_WORKER",
	} {
		env, command := render(t, least, "--set", values).process("minion", madeUp)
		require.ErrorContains(t, programs.Parse(t, env, command), complaint)
	}
}

func TestPodsAreConfinedAndOutlastTheirDrain(t *testing.T) {
	rendered := render(t, most)
	for _, program := range []string{"scheduler", "minion"} {
		pod := rendered.pod(program)
		require.True(t, pod.Get("securityContext.runAsNonRoot").Bool())
		require.True(t, pod.Get("containers.0.securityContext.readOnlyRootFilesystem").Bool())
		require.Equal(t, "false", pod.Get("enableServiceLinks").Raw)
		require.False(t, pod.Get("containers.0.livenessProbe.httpGet").Exists(), "Redis going away restarts no pod")

		dockerfile, err := os.ReadFile("../../Dockerfile")
		require.NoError(t, err)
		require.Contains(t, string(dockerfile), "\nUSER "+pod.Get("securityContext.runAsUser").Raw+"\n")

		drain, err := time.ParseDuration(strings.TrimPrefix(pod.Get(`containers.0.args.#(%"--shutdown-timeout=*")`).Str, "--shutdown-timeout="))
		require.NoError(t, err)
		require.Greater(t, pod.Get("terminationGracePeriodSeconds").Float(), drain.Seconds())
		require.True(t, pod.Get(`containers.0.args.#(%"--*listen=:`+pod.Get("containers.0.ports.0.containerPort").Raw+`")`).Exists())
	}
	require.Equal(t, "2Gi", rendered.pod("scheduler").Get("volumes.0.emptyDir.sizeLimit").Str)
	require.Equal(t, "50Gi", rendered.pod("minion").Get("volumes.0.ephemeral.volumeClaimTemplate.spec.resources.requests.storage").Str)
	require.NotContains(t, rendered.pod("minion").Raw, "SEGPURGE_TOKEN")
	require.NotContains(t, rendered.pod("minion").Raw, "SEGPURGE_RECEIPT_KEY")
}

func TestObjectsFindEachOther(t *testing.T) {
	require.ElementsMatch(t, []string{
		"Deployment/segpurge-scheduler", "Deployment/segpurge-minion", "Service/segpurge", "ServiceAccount/segpurge", "PodDisruptionBudget/segpurge-scheduler",
	}, slices.Collect(maps.Keys(render(t, least))))

	rendered := render(t, most)
	service := rendered["Service/segpurge"]
	podLabels := func(program string) any {
		return rendered["Deployment/segpurge-"+program].Get("spec.template.metadata.labels").Value()
	}
	require.Subset(t, podLabels("scheduler"), service.Get("spec.selector").Value())
	require.NotSubset(t, podLabels("minion"), service.Get("spec.selector").Value())
	require.Subset(t, service.Get("metadata.labels").Value(), rendered["ServiceMonitor/segpurge"].Get("spec.selector.matchLabels").Value())
	require.Equal(t, "prometheus", rendered["ServiceMonitor/segpurge"].Get("metadata.labels.release").Str)
	require.Contains(t, rendered, "ServiceAccount/"+rendered.pod("minion").Get("serviceAccountName").Str)
	require.Contains(t, rendered, "Service/"+rendered["Ingress/segpurge"].Get("spec.rules.0.http.paths.0.backend.service.name").Str)
}

func TestMinionsScaleOnQueueDepth(t *testing.T) {
	replicas := func(rendered objects) string { return rendered["Deployment/segpurge-minion"].Get("spec.replicas").Raw }
	require.Equal(t, "2", replicas(render(t, least)))

	keda := render(t, most)
	scaled := keda["ScaledObject/segpurge-minion"].Get("spec")
	require.Empty(t, replicas(keda), "an upgrade would undo the scaling")
	require.Contains(t, keda, "Deployment/"+scaled.Get("scaleTargetRef.name").Str)
	require.Contains(t, keda, "TriggerAuthentication/"+scaled.Get("triggers.0.authenticationRef.name").Str)
	require.Equal(t, "http://segpurge.data.svc:80/metrics", scaled.Get("triggers.0.metadata.url").Str)
	require.Equal(t, "1000000", scaled.Get("triggers.0.metadata.targetValue").Str)

	plain := render(t, least, "--set=minion.autoscaling.mode=hpa")
	scaled = plain["HorizontalPodAutoscaler/segpurge-minion"].Get("spec")
	require.Empty(t, replicas(plain))
	require.Contains(t, plain, "Deployment/"+scaled.Get("scaleTargetRef.name").Str)
	require.Equal(t, "segpurge_queue_depth", scaled.Get("metrics.0.external.metric.name").Str)
}

func TestBadValuesAreRefused(t *testing.T) {
	for values, complaint := range map[string]string{
		"image.repository=":                  "set image.repository",
		"tables.controller=":                 "say where the tables are",
		"tables.store=s3://a":                "does not go with",
		"tables.controller=,tables.store=/a": "tables.appendOnly",
		"tables.controller=http://u:p@pinot": "controller",
		"receipts=":                          "outlive a pod",
		"receipts=/work/receipts":            "outlive a pod",
		"extraArgs={--pinot-password=x}":     "name a Secret",
		"secrets.token=in-the-clear":         "token",
		"minion.replicaCount=3":              "replicaCount",
		"minion.work.size=10":                "size",
		"minion.autoscaling.minReplicas=11":  "above maxReplicas",
		"ingress.enabled=true":               "tlsSecret",
	} {
		output, err := exec.CommandContext(t.Context(), "helm", "template", chart, least, "--set", values).CombinedOutput()
		require.Error(t, err, values)
		require.Contains(t, string(output), complaint)
	}
}
