// Package deltalake runs the deltalake and pyarrow packages, as a second judge and as the benchmark's baseline.
package deltalake

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"os/exec"

	"github.com/segpurge/segpurge/integration/internal/lakebench"
)

//go:embed driver.py
var driver string

// Command is the driver's command line. Its first use installs the packages.
func Command(args ...string) ([]string, error) {
	python, err := lakebench.Python("deltalake==1.6.6", "pyarrow==27.0.0", "numpy==2.4.6")
	return append([]string{python, "-c", driver}, args...), err
}

// Run runs the driver, and decodes the JSON that it prints.
func Run(reply any, args ...string) error {
	line, err := Command(args...)
	if err != nil {
		return err
	}
	var messages bytes.Buffer
	command := exec.Command(line[0], line[1:]...)
	command.Stderr = &messages
	output, err := command.Output()
	if err != nil {
		return fmt.Errorf("deltalake %s: %w\n%s", args[0], err, &messages)
	}
	return json.Unmarshal(output, reply)
}
