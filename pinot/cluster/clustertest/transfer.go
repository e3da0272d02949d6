package clustertest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
)

const firstValidTime = 31_536_000_000 // 1971, in milliseconds

func (f *Fake) download(r *http.Request) answer {
	if archive := f.files[[2]string{r.PathValue("table"), r.PathValue("segment")}]; archive != nil {
		return ok(archive)
	}
	return failed(http.StatusNotFound, "Segment %s or table %s not found", r.PathValue("segment"), r.PathValue("table"))
}

func (f *Fake) upload(r *http.Request) answer {
	name := pinotapi.Table{Raw: r.URL.Query().Get("tableName"), Type: pinotapi.Type(cmp.Or(r.URL.Query().Get("tableType"), "OFFLINE"))}
	archive, err := f.uploaded(r)
	if err != nil {
		return failed(http.StatusInternalServerError, "Exception while uploading segment: %v", err)
	}
	file, err := readSegmentFile(archive)
	if err != nil {
		return failed(http.StatusInternalServerError, "Exception while uploading segment: %v", err)
	}
	t := f.tables[name.String()]
	if t == nil {
		return failed(http.StatusBadRequest, "Failed to find table: %s", name)
	}
	if refusal, refused := t.checkUpload(r, file); refused {
		return refusal
	}
	old := t.zk[file.name]
	if old == nil || old["segment.crc"] != file.crc {
		if err := f.accept(t, file, r.Header.Get("DOWNLOAD_URI")); err != nil {
			return failed(http.StatusInternalServerError, "Exception while uploading segment: %v", err)
		}
	}
	modifyCustomMap(t.zk[file.name], r.Header.Get("Pinot-SegmentZKMetadataCustomMapModifier"))
	return said("Successfully uploaded segment: %s of table: %s", file.name, name)
}

func (f *Fake) uploaded(r *http.Request) ([]byte, error) {
	if r.Header.Get("UPLOAD_TYPE") == "URI" {
		return f.fetch(r.Header.Get("DOWNLOAD_URI"))
	}
	form, err := r.MultipartReader()
	if err != nil {
		return nil, err
	}
	part, err := form.NextPart()
	if err != nil {
		return nil, err
	}
	archive, err := io.ReadAll(part)
	if _, end := form.NextPart(); err == nil && !errors.Is(end, io.EOF) {
		err = errors.New("the form must have exactly one part")
	}
	return archive, err
}

// checkUpload does not look at a segment's realtime status, and neither does Pinot.
func (t *fakeTable) checkUpload(r *http.Request, file *segmentFile) (answer, bool) {
	start, _ := strconv.ParseInt(file.properties["segment.start.time"], 10, 64)
	timed := strings.Contains(string(t.config), `"timeColumnName"`)
	if unit := file.properties["segment.time.unit"]; timed && (unit == "" || unit == "MILLISECONDS" && start < firstValidTime) {
		return failed(http.StatusForbidden, "Invalid segment start/end time for segment: %s", file.name), true
	}
	if t.ideal[file.name] == "" {
		delete(t.zk, file.name)
		return failed(http.StatusGone, "Cannot refresh non-existing segment: %s for table: %s", file.name, t.name),
			r.Header.Get("REFRESH_ONLY") == "true"
	}
	old := t.zk[file.name]
	switch expected := r.Header.Get("If-Match"); {
	case r.URL.Query().Get("allowRefresh") == "false":
		return failed(http.StatusConflict, "Segment: %s already exists in table: %s. Refresh not permitted.", file.name, t.name), true
	case expected != "" && expected != old["segment.crc"]:
		return failed(http.StatusPreconditionFailed, "expected CRC: %s does not match existing CRC: %s", expected, old["segment.crc"]), true
	case r.URL.Query().Get("enableParallelPushProtection") == "true" && old["segment.upload.start.time"] != "":
		return failed(http.StatusConflict, "Another segment upload is in progress for segment: %s, retry later", file.name), true
	}
	return answer{}, false
}

// accept stores a file unless it was pushed by URI, writes its metadata, and tells the servers.
func (f *Fake) accept(t *fakeTable, file *segmentFile, uri string) error {
	if uri == "" {
		f.files[[2]string{t.name.Raw, file.name}] = file.archive
		uri = cmp.Or(f.settings.DeepStore, f.ControllerURL+"/segments") + "/" + t.name.Raw + "/" + url.QueryEscape(file.name)
		if f.settings.DeepStore != "" {
			if err := f.settings.Store(uri, file.archive); err != nil {
				return err
			}
		}
	}
	now := strconv.FormatInt(time.Now().UnixMilli(), 10)
	fields := t.zk[file.name]
	if fields == nil {
		fields = map[string]string{"segment.creation.time": now}
		if t.name.Type == pinotapi.Offline {
			fields["segment.push.time"] = now
		}
		t.zk[file.name], t.ideal[file.name] = fields, pinotapi.Online
	} else {
		fields["segment.refresh.time"] = now
	}
	file.describe(fields, uri)
	delete(fields, "segment.use.data.crc")
	if t.name.Type == pinotapi.Realtime {
		fields["segment.realtime.status"] = "UPLOADED"
	}
	for _, s := range f.servers {
		if s.health == Healthy || s.loaded[t.name.String()][file.name] == nil {
			f.load(s, t, file.name)
		}
	}
	return nil
}

func modifyCustomMap(fields map[string]string, header string) {
	var modifier struct {
		MapModifyMode string
		Map           map[string]string
	}
	_ = json.Unmarshal([]byte(header), &modifier)
	custom := map[string]string{}
	if modifier.MapModifyMode == "UPDATE" {
		_ = json.Unmarshal([]byte(fields["custom.map"]), &custom)
	}
	maps.Copy(custom, modifier.Map)
	delete(fields, "custom.map")
	if len(custom) > 0 {
		text, _ := json.Marshal(custom)
		fields["custom.map"] = string(text)
	}
}

// fetch reads a download URL as a controller or server would.
func (f *Fake) fetch(address string) ([]byte, error) {
	if path, own := strings.CutPrefix(address, f.ControllerURL+"/segments/"); own {
		raw, segment, _ := strings.Cut(path, "/")
		segment, _ = url.QueryUnescape(segment)
		return f.files[[2]string{raw, segment}], nil
	}
	if !strings.HasPrefix(address, "http://127.0.0.1:") {
		if f.settings.Fetch == nil {
			return nil, fmt.Errorf("no file system for %s", address)
		}
		return f.settings.Fetch(address)
	}
	response, err := oneShot.Get(address)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func (f *Fake) deleteSegment(t *fakeTable, r *http.Request) answer {
	segment := r.PathValue("segment")
	delete(t.ideal, segment)
	for _, s := range f.servers {
		delete(s.loaded[t.name.String()], segment)
	}
	retention := r.FormValue("retention")
	if retention != "" && !strings.ContainsAny(retention, "0123456789") {
		return failed(http.StatusInternalServerError, "Invalid time spec '%s'", retention)
	}
	key := [2]string{t.name.Raw, segment}
	if retention != "0d" {
		f.deleted[key] = f.files[key]
	}
	delete(f.files, key)
	return said("Segment deleted")
}
