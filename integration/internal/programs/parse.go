package programs

import (
	"fmt"
	"os/exec"
	"testing"
)

// Parse gives a command of segpurge, scheduler or minion to that program's flag parser, and does not run it.
func Parse(t testing.TB, env, command []string) error {
	t.Helper()
	check := exec.CommandContext(t.Context(), Path(t, "internal/flagcheck"), command...)
	check.Env = append([]string{}, env...) // Nil would stand for the test's own.
	if output, err := check.CombinedOutput(); err != nil {
		return fmt.Errorf("%q: %w: %s", command, err, output)
	}
	return nil
}
