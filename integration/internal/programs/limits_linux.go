package programs

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// NoLimit lifts a limit.
const NoLimit = unix.RLIM_INFINITY

// StartCapped is Start for a program that the kernel ends if it takes more memory or processor time than this.
func StartCapped(t testing.TB, memory int64, processor time.Duration, name string, args ...string) *Process {
	t.Helper()
	script := fmt.Sprintf(`ulimit -d %d && ulimit -t %d && exec "$@"`, memory>>10, int(processor.Seconds()))
	return Start(t, []string{"GOMAXPROCS=2"}, "sh", append([]string{"-c", script, "sh", Path(t, name)}, args...)...)
}

// LimitFiles makes the process's writes fail once a file has this many bytes, as on a disk that fills up.
func (p *Process) LimitFiles(t testing.TB, size uint64) {
	t.Helper()
	require.NoError(t, unix.Prlimit(p.command.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: NoLimit}, nil))
}
