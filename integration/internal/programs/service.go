package programs

import (
	"fmt"
	"os"
	"regexp"
	"testing"
)

// Main runs the tests, removes the programs and exits.
func Main(m *testing.M) {
	status := m.Run()
	if err := Remove(); err != nil {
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
