package programs

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/integration/internal/lakejudge"
	"github.com/segpurge/segpurge/integration/internal/servers"
)

// Main runs the tests, stops whichever shared servers and judges they started, removes the programs and exits.
func Main(m *testing.M) {
	status := m.Run()
	servers.StopShared()
	if err := errors.Join(judge.CloseShared(), lakejudge.Stop(), Remove()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

var listening = regexp.MustCompile(`"listening".*"address":"([^"]+)"`)

// URL waits until a scheduler or minion listens, and says where.
func (p *Process) URL(t testing.TB) string {
	t.Helper()
	p.Until(t, func() bool { return listening.MatchString(p.Stderr()) })
	return "http://" + listening.FindStringSubmatch(p.Stderr())[1]
}
