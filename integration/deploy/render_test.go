//go:build integration

// Package deploy_test checks the Helm chart, the alerts and the dashboard. It needs helm, prometheus, promtool and
// redis-server on PATH, and no Kubernetes.
package deploy_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/segpurge/segpurge/integration/internal/programs"
)

func TestMain(m *testing.M) { programs.Main(m) }

const (
	chart = "../../deploy/helm/segpurge"
	least = "--values=testdata/least.yaml"
	most  = "--values=testdata/most.yaml"
)

func succeed(t *testing.T, name string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), name, args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	require.NoError(t, err, "%s%s", stdout, &stderr)
	return stdout
}

// objects are YAML documents by "kind/name".
type objects map[string]gjson.Result

func decode(t *testing.T, stream []byte) (documents []gjson.Result) {
	for decoder := yaml.NewDecoder(bytes.NewReader(stream)); ; {
		var document any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents
		}
		require.NoError(t, err)
		text, err := json.Marshal(document)
		require.NoError(t, err)
		documents = append(documents, gjson.ParseBytes(text))
	}
}

func render(t *testing.T, values ...string) objects {
	rendered := objects{}
	for _, object := range decode(t, succeed(t, "helm", append([]string{"template", "segpurge", chart, "--namespace=data"}, values...)...)) {
		name := object.Get("kind").Str + "/" + object.Get("metadata.name").Str
		require.NotContains(t, rendered, name)
		rendered[name] = object
	}
	return rendered
}

func (o objects) pod(program string) gjson.Result {
	return o["Deployment/segpurge-"+program].Get("spec.template.spec")
}

// process gives what a program's container would start. secret stands in for Kubernetes' Secrets.
func (o objects) process(program string, secret func(key string) string) (env, command []string) {
	container := o.pod(program).Get("containers.0")
	for _, variable := range container.Get("env").Array() {
		value := variable.Get("value").Str
		if key := variable.Get("valueFrom.secretKeyRef.key"); key.Exists() {
			value = secret(key.Str)
		}
		env = append(env, variable.Get("name").Str+"="+value)
	}
	for _, word := range slices.Concat(container.Get("command").Array(), container.Get("args").Array()) {
		command = append(command, word.Str)
	}
	return env, command
}

func madeUp(key string) string { return "the-secret-called-" + key }
