package wiring

import (
	"errors"
	"math"
	"os"
	"runtime/debug"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"github.com/segpurge/segpurge/tasks"
)

// Size is a flag's number of bytes, such as 512MiB or 4GB.
type Size int64

// UnmarshalText reads a size.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes > math.MaxInt64 {
		return errors.New("expected a size such as 512MiB or 4GB")
	}
	*s = Size(bytes)
	return nil
}

// Resources are the flags that bound a process's work.
type Resources struct {
	Workers     uint16        `placeholder:"N" help:"Segments or files in flight. The default uses every core."`
	Memory      Size          `placeholder:"SIZE" help:"Memory that the process may use, of which half is for the segments in flight. The default is the cgroup's limit, or else the machine's."`
	Disk        Size          `placeholder:"SIZE" help:"Bound on the stored size of the segments or files in flight, whose new copies lie beside the old until those are replaced. The default is no bound."`
	WaitTimeout time.Duration `default:"10m" help:"How long a task waits for a consuming segment or a replica before it ends as incomplete."`
}

// LimitMemory fills in the default of Memory, and has the collector keep the heap below it.
func (r *Resources) LimitMemory() {
	if r.Memory == 0 {
		machine, _ := memlimit.FromSystem() // Where it is unknown, 0 stands for no bound.
		if cgroup, err := memlimit.FromCgroup(); err == nil && (machine == 0 || cgroup < machine) {
			machine = cgroup
		}
		r.Memory = Size(min(machine, math.MaxInt64))
	}
	if r.Memory > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(r.Memory) / 10 * 9)
	}
}

// Kept is the memory in which a one-process command keeps segments from its plan for its purge.
func (r *Resources) Kept() int64 {
	const most = 4 << 30
	return min(int64(r.Memory)/4, most)
}

// Policy gives the patience of a scheduler or minion.
func (r *Resources) Policy() tasks.Policy { return tasks.Policy{WaitTimeout: r.WaitTimeout} }

// Minion gives a minion's share of the flags.
func (r *Resources) Minion() tasks.MinionConfig {
	return tasks.MinionConfig{Workers: int(r.Workers), MemoryBudget: int64(r.Memory) / 2, DiskBudget: int64(r.Disk), Policy: r.Policy()}
}
