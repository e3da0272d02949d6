package console_test

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/api/console/consoletest"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/internal/servicetest"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// literal is the user of 5 rows in each of the 4 segments of the spans fixture.
const (
	literal = "user-erase-me"
	where   = "userId = '" + literal + "'"
)

type visit struct {
	*consoletest.Server
	t      *testing.T
	client *http.Client
}

type page struct {
	status int
	header http.Header
	body   string
}

// withTwin also has the table "both", a hybrid whose halves are the one real table.
type withTwin struct{ table.Catalog }

func (c withTwin) Resolve(ctx context.Context, name string) ([]string, error) {
	if name == "both" {
		return []string{"both_REALTIME", "both_OFFLINE"}, nil
	}
	return c.Catalog.Resolve(ctx, name)
}

func (c withTwin) Open(ctx context.Context, _ string) (table.Table, error) {
	return c.Catalog.Open(ctx, "spans_OFFLINE")
}

// start signs in with the token, unless it is empty. When the test ends, no log line may hold the literal or a token.
func start(t *testing.T, token string) *visit {
	t.Parallel()
	storeDir, tablesDir := fixture.PinotTable(t, "spans")
	catalog := servicetest.PinotStore(t, storeDir, tablesDir)
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	v := &visit{consoletest.Start(t, withTwin{catalog}), t, &http.Client{
		Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	t.Cleanup(func() {
		for _, entry := range v.Logs.All() {
			require.NotRegexp(t, literal+"|secret", fmt.Sprint(entry.Message, entry.ContextMap()))
		}
	})
	if token != "" {
		require.Equal(t, http.StatusSeeOther, v.send("POST /console/sign-in", url.Values{"token": {token}}).status)
	}
	return v
}

// send makes a browser's request, with more headers given as names and values.
func (v *visit) send(route string, form url.Values, headers ...string) page {
	v.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.URL+path, strings.NewReader(form.Encode()))
	require.NoError(v.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "text/html,application/xhtml+xml")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := v.client.Do(request)
	require.NoError(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	return page{response.StatusCode, response.Header, string(body)}
}

func (p page) find(t *testing.T, pattern string) string {
	t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(p.body)
	require.NotNil(t, found, "%s is not in %s", pattern, p.body)
	return html.UnescapeString(found[1])
}

// order plans a draft, and gives the form that confirms it.
func (v *visit) order(draft url.Values) url.Values {
	v.t.Helper()
	draft.Set("table", cmp.Or(draft.Get("table"), "spans"))
	return url.Values{"order": {v.send("POST /console/plan", draft).find(v.t, `name="order" value="(.*?)"`)}, "confirm": draft["table"]}
}

func (v *visit) ended() (all []*tasks.Status) {
	v.t.Helper()
	all, err := v.Tasks(v.t.Context(), "")
	require.NoError(v.t, err)
	for i := range all {
		all[i], err = v.Wait(v.t.Context(), all[i].Name, nil)
		require.NoError(v.t, err)
	}
	return all
}

func TestADoubleClickStartsOnePurgeBoundedByItsPlan(t *testing.T) {
	v := start(t, consoletest.FullToken)
	order := v.order(url.Values{"where": {where}, "ticket": {"GDPR/7 #1?"}})
	var clicks sync.WaitGroup
	locations := make([]string, 4)
	for i := range locations {
		clicks.Go(func() { locations[i] = v.send("POST /console/run", order).header.Get("Location") })
	}
	clicks.Wait()
	all := v.ended()
	require.Len(t, all, 1)
	require.Equal(t, []any{tasks.Completed, int64(20), "20"}, []any{all[0].State, all[0].RowsPurged, all[0].Configs[taskconfig.MaxRows]})
	for _, location := range locations {
		require.Equal(t, "/console/tasks/"+all[0].Name, location)
	}

	v.send("POST /console/run", v.order(url.Values{"where": {"userId = 'another'"}, "ticket": {"GDPR/7 #1?"}}))
	require.Len(t, v.ended(), 2, "a ticket's second purge is not taken for its first")

	require.NoError(t, v.Delete(t.Context(), all[0].Name))
	require.Equal(t, http.StatusNotFound, v.send("GET "+locations[0], nil).status)
}

func TestRowsBeyondThePlanNeedAnotherConfirmation(t *testing.T) {
	v := start(t, consoletest.FullToken)
	v.Undercount.Store(1)
	task := v.send("POST /console/run", v.order(url.Values{"where": {where}})).header.Get("Location")
	stopped := v.ended()[0]
	require.Equal(t, []any{tasks.RuleMaxRows, int64(0)}, []any{stopped.Rule, stopped.RowsPurged})

	resume := url.Values{"rows": {v.send("GET "+task, nil).find(t, `name="rows" value="(.*?)"`)}}
	require.Equal(t, http.StatusBadRequest, v.send("POST "+task+"/resume", resume).status)
	resume.Set("confirm", stopped.Tables[0].Table)
	v.send("POST "+task+"/resume", resume)
	require.EqualValues(t, 20, v.ended()[0].RowsPurged)
}

func TestNothingStartsWithoutTheNameTheTokenAndOurOwnPage(t *testing.T) {
	v := start(t, consoletest.FullToken)
	order := v.order(url.Values{"where": {where}})
	require.Equal(t, http.StatusForbidden, v.send("POST /console/run", order, "Sec-Fetch-Site", "same-site").status)
	require.Equal(t, http.StatusForbidden, v.send("POST /console/run", order, "Origin", "http://shop.example").status)
	require.Equal(t, http.StatusBadRequest, v.send("POST /console/run", url.Values{"order": {"e30"}, "confirm": {""}}).status)
	mistyped := v.send("POST /console/run", url.Values{"order": order["order"], "confirm": {"Spans"}})
	require.Equal(t, http.StatusBadRequest, mistyped.status)
	require.Equal(t, order.Get("order"), mistyped.find(t, `name="order" value="(.*?)"`), "the plan can still be confirmed")

	v.send("POST /console/sign-in", url.Values{"token": {consoletest.ReadToken}})
	for _, path := range []string{"/console/run", "/console/tasks/t/cancel", "/console/tasks/t/resume", "/tasks/execute"} {
		require.Equal(t, http.StatusForbidden, v.send("POST "+path, order).status, path)
	}
	v.send("POST /console/sign-out", nil)
	require.Equal(t, "/console/sign-in", v.send("POST /console/run", order).header.Get("Location"))
	require.Empty(t, v.ended())
}

func TestSigningInLeadsBackToThisSiteOnly(t *testing.T) {
	v := start(t, "")
	require.Equal(t, "/console/sign-in?next=%2Fqueues%2F", v.send("GET /queues/?q=x", nil).header.Get("Location"))
	require.Equal(t, http.StatusUnauthorized, v.send("GET /purges", nil, "Accept", "text/html, image/gif").status)
	require.Equal(t, http.StatusForbidden, v.send("POST /console/sign-in", url.Values{"token": {""}}).status)
	require.Equal(t, http.StatusBadRequest, v.send("POST /console/sign-in", url.Values{"token": {strings.Repeat("x", 1<<15)}}).status)
	for next, want := range map[string]string{
		"/queues/": "/queues/", "": "/", "https://shop.example/a": "/a", "//shop.example": "/", "///shop.example": "/shop.example",
		`/\shop.example`: "/%5Cshop.example", "/\t/shop.example": "/", "javascript:x": "/",
	} {
		got := v.send("POST /console/sign-in", url.Values{"token": {consoletest.ReadToken}, "next": {next}})
		require.Equal(t, want, got.header.Get("Location"), next)
		require.Regexp(t, `^segpurge_session=\d+\.[0-9a-f]{64}; Path=/; HttpOnly; SameSite=Lax$`, got.header.Get("Set-Cookie"))
	}
	behindProxy := v.send("POST /console/sign-in", url.Values{"token": {consoletest.ReadToken}}, "Origin", "https://purge.example", "Sec-Fetch-Site", "same-origin")
	require.Contains(t, behindProxy.header.Get("Set-Cookie"), "Secure")
}

func TestWhatIsTypedStaysTextAndComesBackWhole(t *testing.T) {
	const markup = `</textarea></pre>"><script>x</script>`
	v := start(t, consoletest.FullToken)
	sql := "userId IN ('" + markup + "', 'two\nlines')"
	order := v.order(url.Values{"where": {strings.ReplaceAll(sql, "\n", "\r\n")}, "ticket": {markup}, "requester": {markup}})
	edited := v.send("POST /console/edit", order)
	require.Equal(t, sql, edited.find(t, `(?s)<textarea.*?>(.*?)</textarea>`))
	faulty := v.send("POST /console/plan", url.Values{"table": {"spans"}, "where": {"WHERE userId = 'é" + markup + "' AND nope = 1"}})
	require.Equal(t, "nope", faulty.find(t, `<mark>(.*?)</mark>`))
	task := v.send("POST /console/run", order).header.Get("Location")
	v.ended()
	for _, shown := range []page{edited, faulty, v.send("GET "+task, nil), v.send("GET /?table="+url.QueryEscape(markup), nil)} {
		require.Contains(t, shown.body, "&lt;script&gt;")
		require.NotContains(t, shown.body, "<script")
		require.Contains(t, shown.header.Get("Content-Security-Policy"), "default-src 'none'")
		require.Equal(t, "no-store", shown.header.Get("Cache-Control"))
	}
}

func TestABadFormIsRefusedWithItsCause(t *testing.T) {
	v := start(t, consoletest.ReadToken)
	for cause, form := range map[string]url.Values{
		"is empty":          {"where": {" \r\n"}},
		"not UTF-8":         {"where": {"userId = '\xe9'"}},
		"at most 160 bytes": {"where": {where}, "requester": {strings.Repeat("é", 81)}},
		taskconfig.Hold:     {"where": {where}, taskconfig.Hold: {"soon"}},
	} {
		form.Set("table", "spans")
		got := v.send("POST /console/plan", form)
		require.Equal(t, http.StatusBadRequest, got.status, cause)
		require.Contains(t, got.find(t, `(?s)role="alert">(.*?)</div>`), cause)
	}
}

func TestAHybridTableShowsBothHalvesAndAHoldItsReason(t *testing.T) {
	v := start(t, consoletest.FullToken)
	draft := url.Values{"table": {"both"}, "where": {where}, taskconfig.Hold: {"1h"}}
	require.Equal(t, 2, strings.Count(v.send("GET /?table=both", nil).body, "Columns of <code>both_"))
	require.Equal(t, 2, strings.Count(v.send("POST /console/plan", draft).body, "Timeline of <code>both_"))
	task := v.send("POST /console/run", v.order(draft)).header.Get("Location")
	live := v.send("GET "+task, nil)
	require.Contains(t, live.find(t, `id="waiting">(.*)`), "held until")
	require.Equal(t, 2, strings.Count(live.body, "0 rows purged"))
	require.Equal(t, []string{"2", ""}, []string{live.header.Get("Refresh"), v.send("GET "+task+"?paused", nil).header.Get("Refresh")})
}

func TestTheListHasEveryTaskOnSomePage(t *testing.T) {
	v := start(t, consoletest.ReadToken)
	for i := range 51 {
		_, err := v.Execute(t.Context(), tasks.Request{
			Table: "spans", Name: fmt.Sprint("nightly #", i), Configs: taskconfig.Configs{taskconfig.Predicate: where, taskconfig.Schedule: "0 0 3 1 1 ?"},
		})
		require.NoError(t, err)
	}
	require.Equal(t, 50, strings.Count(v.send("GET /console/tasks", nil).body, ">Standing<"))
	last := v.send("GET /console/tasks?page=99", nil)
	require.Equal(t, 1, strings.Count(last.body, ">Standing<"))
	standing := v.send("GET "+last.find(t, `<td><a href="(.*?)"`), nil)
	require.Contains(t, standing.body, "Next run")
	require.NotContains(t, standing.body, "/cancel", "the read token is offered no cancel")
}
