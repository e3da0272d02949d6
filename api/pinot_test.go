package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

func TestAStarTreeScriptRunsUnchanged(t *testing.T) {
	h := start(t, setup{})
	plan := decode[map[string]any](t, h.ok("POST "+dryRun+"?verbose=true", configs))
	require.Subset(t, plan, map[string]any{"mode": "dry-run", "table": "spans_OFFLINE"})
	require.Subset(t, plan["summary"], map[string]any{"matchingRows": 20.0, "purgeCount": 4.0, "deleteCount": 0.0, "totalIterationRequired": 1.0})
	require.Len(t, plan["segments"], 4)
	require.NotContains(t, decode[map[string]any](t, h.ok("POST "+dryRun, configs)), "segments")
	require.EqualValues(t, 20, h.matches(), "a dry run changes nothing")

	// It names the task by taskId, mixes numbers with strings, adds a field, and leaves curl's Content-Type as it is.
	body := `{"taskType": "SegmentPurgeTask", "tableName": "spans_OFFLINE", "taskId": "t", "comment": 1,
		"taskConfigs": {"purge.query.predicate": "WHERE ` + where + `", "table.max.num.tasks": 3}}`
	started := h.call("POST /tasks/execute", body, "Content-Type", "application/x-www-form-urlencoded")
	require.JSONEq(t, `{"spans_OFFLINE": "Task_SegmentPurgeTask_t"}`, started.body)
	require.Equal(t, 2, h.wait("t").Tables[0].Batches)
	require.Zero(t, h.matches())
	h.call("POST /tasks/execute", body).refusal(t, http.StatusConflict, api.RuleNameInUse)

	const task = prefix + "t"
	counts := `{"total": 4, "completed": 4, "running": 0, "waiting": 0, "error": 0, "unknown": 0, "dropped": 0, "timedOut": 0, "aborted": 0}`
	for path, want := range map[string]string{
		"/tasks/tasktypes":                                       `["SegmentPurgeTask"]`,
		typePath + "/state":                                      `"IN_PROGRESS"`,
		typePath + "/tasks":                                      `["` + task + `"]`,
		typePath + "/tasks/count":                                `1`,
		typePath + "/taskstates":                                 `{"` + task + `": "COMPLETED"}`,
		typePath + "/spans_OFFLINE/state":                        `{"` + task + `": "COMPLETED"}`,
		typePath + "/taskcounts?state=FAILED,completed":          `{"` + task + `": ` + counts + `}`,
		typePath + "/taskcounts?state=IN_PROGRESS&table=spans":   `{}`,
		typePath + "/debug":                                      `{}`,
		"/tasks/task/" + task + "/state":                         `"COMPLETED"`,
		"/tasks/subtask/" + task + "/state":                      strings.ReplaceAll(`{"T_0": "COMPLETED", "T_1": "COMPLETED", "T_2": "COMPLETED", "T_3": "COMPLETED"}`, "T_", task+"_"),
		"/tasks/subtask/" + task + "/progress?subtaskNames=none": `{}`,
	} {
		require.JSONEq(t, want, h.ok("GET "+path, ""), path)
	}

	debug := decode[map[string]api.TaskDebugInfo](t, h.ok("GET "+typePath+"/spans_OFFLINE/debug?verbosity=1", ""))[task]
	require.Regexp(t, `^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC$`, debug.Finished)
	require.Len(t, debug.SubtaskInfos, 4)
	require.Contains(t, debug.SubtaskInfos[0].Minion, "Minion_")
	require.Empty(t, decode[api.TaskDebugInfo](t, h.ok("GET /tasks/task/"+task+"/debug", "")).SubtaskInfos, "completed ones need verbosity")

	chosen := decode[map[string]api.SubtaskConfig](t, h.ok("GET /tasks/subtask/"+task+"/config?subtaskNames="+task+"_1,"+task+"_2", ""))
	require.Len(t, chosen, 2)
	require.Subset(t, chosen[task+"_1"].Configs, taskconfig.Configs{"segmentName": "spans_1", taskconfig.Predicate: "(withheld)", taskconfig.MaxSubtasks: "3"})
	require.Len(t, decode[[]api.SubtaskConfig](t, h.ok("GET /tasks/task/"+task+"/config", "")), 4)
	steps := decode[map[string][]api.ProgressEntry](t, h.ok("GET /tasks/subtask/"+task+"/progress", ""))[task+"_0"]
	require.Equal(t, "Task succeeded: 5 rows purged", steps[1].Status)

	require.JSONEq(t, `{"status": "Successfully cleaned up tasks for task type: SegmentPurgeTask"}`, h.ok("PUT "+typePath+"/cleanup", ""))
	require.JSONEq(t, `[]`, h.ok("GET "+typePath+"/tasks", ""))
	unknown := h.call("GET /tasks/task/"+task+"/state", "")
	require.Equal(t, []any{http.StatusNoContent, ""}, []any{unknown.status, unknown.body})
}

func TestABadRequestNamesItsRuleAndStartsNothing(t *testing.T) {
	h := start(t, setup{})
	good, sql := execute("t", configs), func(text string) string { return execute("t", `{"purge.query.predicate": "`+text+`"}`) }
	with := func(field string) string { return strings.Replace(good, "{", "{"+field+",", 1) }
	for _, c := range []struct {
		query, body string
		status      int
		rule        string
	}{
		{"", sql(where + " LIMIT 1"), 400, "limit"},
		{"", sql("host = '" + literal + "'"), 400, "index-coverage"},
		{"", sql("userId = 'Ren\xe9'"), 400, "request"},
		{"", execute("t", `{"purge.query.predicat": "`+where+`"}`), 400, "unknown-key"},
		{"", execute("t", `{"purge.query.predicate": "`+where+`", "purge.segment.list": "spans_0"}`), 400, "one-way-to-choose-rows"},
		{"", execute("t", `{"purge.query.predicate": ["`+where+`"]}`), 400, "config-value"},
		{"", execute("t", `{"inputDirURI": "keys.csv", "input.fs.prop.secretKey": "secret"}`), 400, "key-file-root"},
		{"", execute("a/b", configs), 400, "task-name"},
		{"", with(`"dryRun": true`), 400, "request"},
		{"?dryRun=true", good, 400, "request"},
		{"", with(`"purge.max.rows": 1`), 400, "request"},
		{"", with(`"taskId": "other"`), 400, "request"},
		{"", with(`"requestedBy": 7`), 400, "request"},
		{"", good[:len(good)-3], 400, "request"},
		{"", "", 400, "request"},
		{"", "[]", 400, "request"},
		{"", "null", 400, "request"},
		{"", strings.Replace(good, "SegmentPurgeTask", "PurgeTask", 1), 404, "task-type"},
		{"", strings.Replace(good, `"spans"`, `"spams"`, 1), 404, "table-not-found"},
	} {
		h.call("POST /tasks/execute"+c.query, c.body).refusal(t, c.status, c.rule)
	}
	h.call("POST /tasks/execute", good, "database", "other").refusal(t, 400, "database")
	h.call("POST "+dryRun+"?verbose="+literal, configs).refusal(t, 400, "request")
	h.call("GET "+typePath+"/taskcounts?state=DONE", "").refusal(t, 400, "request")
	h.call("GET /tasks/PurgeTask/tasks?where="+literal, "").refusal(t, 404, "no-such-route")
	h.call("GET /tasks/task/"+prefix+"t/debug", "").refusal(t, 404, api.RuleNoSuchTask)

	marked := h.call("POST /tasks/execute", sql("statusCode = 1 AND userid_ = 'x'")).refusal(t, 400, "unknown-column")
	require.Equal(t, &api.Mark{Offset: 19, Length: 7}, marked.At)
	require.JSONEq(t, `{}`, h.ok("GET "+typePath+"/taskstates", ""))
	require.EqualValues(t, 20, h.matches())
}

func TestAStoppedQueueHoldsTasksBack(t *testing.T) {
	h := start(t, setup{})
	h.ok("PUT "+typePath+"/stop", "")
	h.submit(request("kept"))
	h.submit(request("deleted", taskconfig.Predicate, "tenantId = 'tenant-0'"))
	require.JSONEq(t, `"STOPPED"`, h.ok("GET "+typePath+"/state", ""))
	require.JSONEq(t, `"STOPPED"`, h.ok("GET /tasks/task/kept/state", ""))
	h.ok("DELETE /tasks/task/"+prefix+"deleted?forceDelete=true", "")
	require.EqualValues(t, 20, h.matches())

	h.ok("PUT "+typePath+"/resume", "")
	require.EqualValues(t, 20, h.wait("kept").RowsPurged)
	plan := decode[tasks.Plan](t, h.ok("POST "+dryRun, configs))
	require.EqualValues(t, 11980, plan.Summary.TotalRows, "the deleted task removed nothing")
	h.ok("DELETE "+typePath, "")
	require.JSONEq(t, `[]`, h.ok("GET /purges", ""))
}

func TestScheduleStartsAStandingPurge(t *testing.T) {
	h := start(t, setup{})
	require.JSONEq(t, `{"SegmentPurgeTask": "", "generationErrors": "", "schedulingErrors": ""}`, h.ok("POST /tasks/schedule", ""))
	h.submit(request("yearly", taskconfig.Schedule, "0 0 0 29 2 ?"))
	for _, query := range []string{"?tableName=", "?table=spans", "?tableName=spans&dryRun=true"} {
		h.call("POST /tasks/schedule"+query, "").refusal(t, 400, "request")
	}
	h.call("POST /tasks/schedule?tableName=spams", "").refusal(t, 404, "table-not-found")
	require.EqualValues(t, 20, h.matches())

	started := decode[map[string]string](t, h.ok("POST /tasks/schedule?taskType=SegmentPurgeTask&tableName=spans_OFFLINE", ""))
	require.EqualValues(t, 20, h.wait(started[tasks.TaskType]).RowsPurged)
}

func FuzzDecodeJSON(f *testing.F) {
	for _, seed := range []string{execute("t", configs), "\xef\xbb\xbf" + configs, "\xff\xfe{\x00}\x00", `{"taskConfigs": {"a": 1e999}}`, "null"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if err := api.DecodeJSON(strings.NewReader(text), new(api.ExecuteRequest)); err != nil {
			require.True(t, api.ErrorOf(err).Refused(), err)
		}
	})
}
