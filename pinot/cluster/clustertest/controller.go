package clustertest

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
)

func (f *Fake) controllerRoutes() routes {
	return routes{
		"POST /schemas":                               f.createSchema,
		"POST /tables":                                f.createTable,
		"GET /tables":                                 f.listTables,
		"GET /tables/{table}":                         f.getTable,
		"DELETE /tables/{table}":                      f.onTable(f.dropTable),
		"GET /tables/{table}/schema":                  f.getSchema,
		"GET /tables/{table}/idealstate":              f.onTable(f.view(false)),
		"GET /tables/{table}/externalview":            f.onTable(f.view(true)),
		"POST /tables/{table}/forceCommit":            f.forceCommit,
		"GET /v2/brokers/tables/{table}":              f.brokers,
		"GET /instances/{name}":                       f.instance,
		"POST /sql":                                   f.forward,
		"GET /segments/{table}":                       f.onTable(listSegments),
		"GET /segments/{table}/{segment}":             f.segmentRoute,
		"GET /segments/{table}/{segment}/metadata":    f.onTable(segmentMetadata),
		"DELETE /segments/{table}/{segment}":          f.onTable(f.deleteSegment),
		"POST /segments/{table}/{segment}/reload":     f.onTable(f.reload),
		"POST /segments/{table}/startReplaceSegments": f.onTable(f.startReplace),
		"POST /segments/{table}/endReplaceSegments":   f.onTable(endReplace),
		"POST /segments":                              f.upload,
		"POST /v2/segments":                           f.upload,
		"GET /tasks/tasktypes":                        func(*http.Request) answer { return ok(sortedKeys(f.tasks)) },
		"GET /tasks/{type}/{table}/state":             f.taskStates,
	}
}

type tableHandler func(*fakeTable, *http.Request) answer

// onTable finds the table that a path and its type parameter name.
func (f *Fake) onTable(handle tableHandler) handler {
	return func(r *http.Request) answer {
		name := r.PathValue("table")
		if kind := cmp.Or(r.FormValue("type"), r.FormValue("tableType")); kind != "" {
			name += "_" + kind
		}
		t := f.tables[name]
		if t == nil {
			return failed(http.StatusNotFound, "Table '%s' not found.", name)
		}
		return handle(t, r)
	}
}

// segmentRoute tells apart the routes that share the download's shape.
func (f *Fake) segmentRoute(r *http.Request) answer {
	switch {
	case r.PathValue("table") == "segmentReloadStatus":
		return f.reloadStatus(r.PathValue("segment"))
	case r.PathValue("segment") == "zkmetadata":
		return f.onTable(allMetadata)(r)
	case r.PathValue("segment") == "lineage":
		return f.onTable(lineage)(r)
	}
	return f.download(r)
}

func (f *Fake) createSchema(r *http.Request) answer {
	body, _ := io.ReadAll(r.Body)
	var schema struct{ SchemaName string }
	if err := json.Unmarshal(body, &schema); err != nil {
		return failed(http.StatusBadRequest, "%v", err)
	}
	f.schemas[schema.SchemaName] = body
	return said("%s successfully added", schema.SchemaName)
}

func (f *Fake) createTable(r *http.Request) answer {
	var config map[string]any
	if err := json.NewDecoder(r.Body).Decode(&config); err != nil {
		return failed(http.StatusBadRequest, "%v", err)
	}
	raw, _ := config["tableName"].(string)
	kind, _ := config["tableType"].(string)
	name := pinotapi.Table{Raw: strings.TrimSuffix(raw, "_"+kind), Type: pinotapi.Type(kind)}
	config["tableName"] = name.String()
	text, _ := json.Marshal(config)
	f.tables[name.String()] = &fakeTable{
		name: name, config: text, zk: map[string]map[string]string{}, ideal: map[string]pinotapi.State{}, lineage: pinotapi.Lineage{},
	}
	for _, s := range f.servers {
		s.loaded[name.String()] = map[string]*segmentFile{}
	}
	return said("Table %s successfully added", name)
}

func (f *Fake) dropTable(t *fakeTable, _ *http.Request) answer {
	delete(f.tables, t.name.String())
	return said("Tables: [%s] deleted", t.name)
}

func (f *Fake) listTables(r *http.Request) answer {
	names := []string{}
	for _, name := range sortedKeys(f.tables) {
		database, _, qualified := strings.Cut(name, ".")
		if !qualified {
			database = ""
		}
		if strings.HasSuffix(name, r.FormValue("type")) && database == r.Header.Get("Database") {
			names = append(names, name)
		}
	}
	return ok(map[string]any{"tables": names})
}

func (f *Fake) getTable(r *http.Request) answer {
	configs := map[pinotapi.Type]json.RawMessage{}
	for _, t := range f.tables {
		if t.name.Raw == r.PathValue("table") && slices.Contains([]string{"", string(t.name.Type)}, r.FormValue("type")) {
			configs[t.name.Type] = t.config
		}
	}
	if len(configs) == 0 {
		return failed(http.StatusNotFound, "Table %s does not exist", r.PathValue("table"))
	}
	return ok(configs)
}

func (f *Fake) getSchema(r *http.Request) answer {
	if schema := f.schemas[r.PathValue("table")]; schema != nil {
		return ok(schema)
	}
	return failed(http.StatusNotFound, "Schema not found for table: %s", r.PathValue("table"))
}

func (f *Fake) view(external bool) tableHandler {
	return func(t *fakeTable, r *http.Request) answer {
		view := pinotapi.Assignment{}
		for segment, state := range t.ideal {
			if cmp.Or(r.FormValue("segmentNames"), segment) != segment {
				continue
			}
			view[segment] = map[string]pinotapi.State{}
			for _, s := range f.servers {
				switch {
				case !external:
					view[segment][s.name] = state
				case s.health != Down && s.loaded[t.name.String()][segment] != nil:
					view[segment][s.name] = state
				case s.health != Down:
					view[segment][s.name] = "ERROR"
				}
			}
		}
		return ok(map[pinotapi.Type]any{t.name.Type: view, t.name.OtherHalf().Type: nil})
	}
}

func (f *Fake) brokers(*http.Request) answer {
	at := port(f.BrokerURL)
	if f.settings.HideBroker {
		at = f.closedPort()
	}
	return ok([]map[string]any{{"host": "127.0.0.1", "port": at, "instanceName": "Broker_127.0.0.1"}})
}

func (f *Fake) instance(r *http.Request) answer {
	for _, s := range f.servers {
		if s.name != r.PathValue("name") {
			continue
		}
		at := port(s.url)
		if f.settings.HideServers || s.health == Down {
			at = f.closedPort()
		}
		return ok(map[string]any{"instanceName": s.name, "hostName": "127.0.0.1", "adminPort": at})
	}
	return failed(http.StatusNotFound, "Instance %s not found", r.PathValue("name"))
}

func (f *Fake) forward(r *http.Request) answer {
	reply := f.query(r)
	reply.header = nil
	return reply
}

func listSegments(t *fakeTable, r *http.Request) answer {
	names, hidden := sortedKeys(t.ideal), t.lineage.Hidden()
	if r.FormValue("excludeReplacedSegments") == "true" {
		names = slices.DeleteFunc(names, func(name string) bool { return hidden[name] })
	}
	return ok([]map[pinotapi.Type][]string{{t.name.Type: names}})
}

// allMetadata shows a deleted segment one last time, as a real controller does for a few seconds.
func allMetadata(t *fakeTable, _ *http.Request) answer {
	text, _ := json.Marshal(t.zk)
	maps.DeleteFunc(t.zk, func(name string, _ map[string]string) bool { return t.ideal[name] == "" })
	return ok(json.RawMessage(text))
}

func segmentMetadata(t *fakeTable, r *http.Request) answer {
	if fields := t.zk[r.PathValue("segment")]; fields != nil {
		return ok(maps.Clone(fields))
	}
	return failed(http.StatusNotFound, "Failed to find segment: %s in table: %s", r.PathValue("segment"), t.name)
}

func lineage(t *fakeTable, _ *http.Request) answer {
	if len(t.lineage) == 0 {
		return ok([]byte{})
	}
	return ok(map[string]any{"tableNameWithType": t.name.String(), "lineageEntries": maps.Clone(t.lineage)})
}

func (f *Fake) startReplace(t *fakeTable, r *http.Request) answer {
	entry := pinotapi.LineageEntry{State: pinotapi.LineageInProgress}
	if err := json.NewDecoder(r.Body).Decode(&entry); err != nil {
		return failed(http.StatusBadRequest, "%v", err)
	}
	id := f.nextID()
	t.lineage[id] = entry
	return ok(map[string]string{"segmentLineageEntryId": id})
}

func endReplace(t *fakeTable, r *http.Request) answer {
	entry := t.lineage[r.FormValue("segmentLineageEntryId")]
	entry.State = pinotapi.LineageCompleted
	t.lineage[r.FormValue("segmentLineageEntryId")] = entry
	return ok([]byte{})
}

func (f *Fake) taskStates(r *http.Request) answer {
	kind := r.PathValue("type")
	if f.tasks[kind] == nil {
		return failed(http.StatusInternalServerError, "Task queue: TaskQueue_%s for task type: %s does not exist", kind, kind)
	}
	states := map[string]string{}
	for name, task := range f.tasks[kind] {
		if task.table == r.PathValue("table") {
			states[name] = task.state
		}
	}
	return ok(states)
}
