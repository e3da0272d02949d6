package clustertest

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
)

// Consume commits a partition's consuming segment if it has rows, and starts one that holds the rows of an archive, or
// none if that is nil. It returns the consuming segment's name.
func (f *Fake) Consume(t pinotapi.Table, partition int, archive Archive) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.consume(f.tables[t.String()], partition, archive)
}

func (f *Fake) consume(t *fakeTable, partition int, archive Archive) string {
	prefix := fmt.Sprintf("%s__%d__", t.name.Raw, partition)
	sequence := 0
	for _, segment := range sortedKeys(t.ideal) {
		rest, ours := strings.CutPrefix(segment, prefix)
		if !ours {
			continue
		}
		number, _ := strconv.Atoi(strings.Split(rest, "__")[0])
		if t.ideal[segment] == pinotapi.Online || f.commit(t, segment) {
			number++
		}
		sequence = max(sequence, number)
	}
	name := fmt.Sprintf("%s%d__20270102T0848Z", prefix, sequence)
	file := &segmentFile{name: name}
	if archive != nil {
		f.serial++
		file = Relabel(f.t, archive, name, strconv.Itoa(1000+f.serial)).read(f.t)
	}
	t.ideal[name] = pinotapi.Consuming
	t.zk[name] = map[string]string{
		"segment.realtime.status": "IN_PROGRESS", "segment.creation.time": strconv.FormatInt(time.Now().UnixMilli(), 10),
	}
	for _, s := range f.servers {
		s.loaded[t.name.String()][name] = file
	}
	return name
}

// commit leaves server 1 on a file of its own making, with another CRC. A segment without rows goes on consuming.
func (f *Fake) commit(t *fakeTable, segment string) bool {
	file := f.servers[0].loaded[t.name.String()][segment]
	if file.archive == nil {
		return false
	}
	f.files[[2]string{t.name.Raw, segment}] = file.archive
	file.describe(t.zk[segment], f.ControllerURL+"/segments/"+t.name.Raw+"/"+segment)
	t.zk[segment]["segment.realtime.status"] = "DONE"
	t.zk[segment]["segment.use.data.crc"] = "true"
	t.ideal[segment] = pinotapi.Online
	f.servers[1].loaded[t.name.String()][segment] = Relabel(f.t, file.archive, segment, file.crc+"1").read(f.t)
	return true
}

func (f *Fake) forceCommit(r *http.Request) answer {
	t := f.tables[r.PathValue("table")+"_REALTIME"]
	if t == nil {
		return failed(http.StatusNotFound, "Table %s_REALTIME not found!", r.PathValue("table"))
	}
	if gjson.GetBytes(t.config, "upsertConfig.mode").Str == "PARTIAL" {
		return failed(http.StatusInternalServerError, "Force commit disabled for table: %s.", t.name)
	}
	asked := r.FormValue("segments")
	for _, segment := range sortedKeys(t.ideal) {
		if t.ideal[segment] == pinotapi.Consuming && (asked == "" || slices.Contains(strings.Split(asked, ","), segment)) {
			partition, _ := strconv.Atoi(strings.Split(segment, "__")[1])
			f.consume(t, partition, nil)
		}
	}
	return ok(map[string]string{"forceCommitJobId": f.nextID(), "forceCommitStatus": "SUCCESS", "jobMetaZKWriteStatus": "SUCCESS"})
}
