package clustertest

import (
	"net/http"

	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
)

// Health is how a server behaves.
type Health int

// The kinds of health. A server that is not Down stays ONLINE on whatever file it has.
const (
	Healthy Health = iota
	// MissesRefreshes loses the message that a segment has changed, but obeys a reload.
	MissesRefreshes
	// Stuck loads no new file over an old one.
	Stuck
	// Down is out of the external view, and catches up when it returns.
	Down
)

const consumingCRC = "-9223372036854775808"

type server struct {
	name, url string
	health    Health
	loaded    map[string]map[string]*segmentFile
}

type reload struct{ succeeded, failed, unreachable int }

// SetHealth changes server 0 or 1, and returns its name. The broker asks server 0 whenever it can, so server 1's faults
// show in no query.
func (f *Fake) SetHealth(index int, health Health) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.servers[index]
	restarted := s.health == Down
	s.health = health
	for _, t := range f.tables {
		for segment, state := range t.ideal {
			if restarted && state == pinotapi.Online {
				f.load(s, t, segment)
			}
		}
	}
	return s.name
}

// load keeps the old file if the new one cannot be had.
func (f *Fake) load(s *server, t *fakeTable, segment string) bool {
	archive, err := f.fetch(t.zk[segment]["segment.download.url"])
	if err != nil {
		return false
	}
	file, err := readSegmentFile(archive)
	if err != nil {
		return false
	}
	s.loaded[t.name.String()][segment] = file
	return true
}

func (f *Fake) serverRoutes(s *server) routes {
	missing := func(name string) answer {
		return answer{status: http.StatusNotFound, body: map[string]any{"message": name + " does not exist", "status": http.StatusNotFound}}
	}
	return routes{
		"GET /tables/{table}/segments/crc": func(r *http.Request) answer {
			t := f.tables[r.PathValue("table")]
			if t == nil {
				return missing("Table " + r.PathValue("table"))
			}
			crcs := map[string]string{}
			for segment, file := range s.loaded[t.name.String()] {
				crcs[segment] = file.crc
				if t.ideal[segment] == pinotapi.Consuming {
					crcs[segment] = consumingCRC
				}
			}
			return ok(crcs)
		},
		"GET /segments/{table}/{segment}": func(r *http.Request) answer {
			if file := s.loaded[r.PathValue("table")][r.PathValue("segment")]; file != nil && file.archive != nil {
				return ok([]byte(file.archive))
			}
			return missing("Segment " + r.PathValue("segment"))
		},
	}
}

func (f *Fake) reload(t *fakeTable, r *http.Request) answer {
	segment := r.PathValue("segment")
	if t.ideal[segment] == "" {
		return failed(http.StatusNotFound, "Failed to find segment: %s in table: %s on every instance", segment, t.name)
	}
	var job reload
	for _, s := range f.servers {
		switch {
		case s.health == Down:
			job.unreachable++
		case s.health != Stuck && f.load(s, t, segment):
			job.succeeded++
		default:
			job.failed++
		}
	}
	id := f.nextID()
	f.reloads[id] = job
	return said("Submitted reload job id: %s, sent 2 reload messages. Job meta ZK storage status: SUCCESS", id)
}

func (f *Fake) reloadStatus(id string) answer {
	job, found := f.reloads[id]
	if !found {
		return failed(http.StatusNotFound, "Failed to find controller job id: %s", id)
	}
	status := map[string]any{
		"status": "COMPLETED", "totalSegmentCount": len(f.servers), "successCount": job.succeeded, "failureCount": nil,
		"totalServerCallsFailed": job.unreachable,
	}
	if job.unreachable > 0 {
		status["status"] = "IN_PROGRESS"
	}
	if job.failed > 0 {
		status["status"], status["failureCount"] = "COMPLETED_WITH_ERRORS", job.failed
	}
	return ok(status)
}
