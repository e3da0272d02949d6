//go:build integration

package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/api/console/consoletest"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/internal/servicetest"
	"github.com/segpurge/segpurge/lake/iceberg"
	"github.com/segpurge/segpurge/lake/iceberg/icebergtest"
)

// literal is the user of 5 rows in each of the 4 segments of the spans fixture.
const literal = "user-erase-me"

func serve(t *testing.T) *consoletest.Server {
	storeDir, tablesDir := fixture.PinotTable(t, "spans")
	catalog := servicetest.PinotStore(t, storeDir, tablesDir)
	return consoletest.Start(t, catalog)
}

func (b *browser) signIn(token string) {
	b.t.Helper()
	b.see("Sign in", "Token")
	b.fill("Token", token+kb.Enter)
}

// plan goes from an empty form to the dry run.
func (b *browser) plan() {
	b.t.Helper()
	b.see("Delete rows from spans")
	require.Empty(b.t, ask[string](b, `document.querySelector("textarea").value`))
	b.fill("WHERE", "userId = '"+literal+"'")
	b.press("Dry run")
	b.see("Dry run on")
}

func (b *browser) confirm() {
	b.t.Helper()
	b.fill("To confirm", ask[string](b, `document.querySelector("[for=confirm] code").textContent`)+kb.Enter)
}

func TestSigningInWithEitherToken(t *testing.T) {
	server := serve(t)
	b := open(t, server.URL+"/queues/")
	b.look("sign-in")
	b.signIn("wrong")
	b.see("not one of this scheduler's tokens")
	b.look("sign-in-refused")
	b.signIn(consoletest.ReadToken)
	b.see("Queue Size")
	require.True(t, ask[bool](b, "window.READ_ONLY"))

	server.Older.Store(9996)
	b.do(chromedp.Navigate(server.URL + "/?tables"))
	b.look("tables")
	b.press("spans")
	b.plan()
	b.see("4 of 10,000", "signed in with the read token")
	require.NotContains(t, b.text(), "To confirm")
	require.Less(t, ask[int](b, `document.querySelectorAll("*").length`), 1000)
	require.GreaterOrEqual(t, ask[float64](b, `document.querySelector(".plot .lit").getBoundingClientRect().height`), 4.0)
	b.look("plan-10000", literal, consoletest.ReadToken)

	b.press("Sign out")
	b.signIn(consoletest.FullToken)
	b.see("Delete rows from")
	b.press("Tasks")
	b.see("There is no task yet")
	b.look("tasks-empty", consoletest.FullToken)
	b.press("Queues")
	b.see("Queue Size")
	require.False(t, ask[bool](b, "window.READ_ONLY"))

	// Another port of the same host gets the cookie sent, so only the check of the origin stops its form.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><style>:focus{outline:solid}</style><form method=post action="%s/console/run"><button>Send</button>`, server.URL)
	}))
	defer other.Close()
	b.do(chromedp.Navigate(other.URL))
	b.press("Send")
	b.see("a page of another site may not send this request")

	b.do(chromedp.Navigate(server.URL + "/console/tasks/nothing"))
	b.see("no such task")
	b.look("problem")
}

func TestWaitingCancellingAndResuming(t *testing.T) {
	server := serve(t)
	b := open(t, server.URL)
	b.signIn(consoletest.FullToken)

	server.Allowed.Store(1)
	b.plan()
	b.confirm()
	b.see("5 of 20", "at the pace so far", "another upload holds the lock")
	b.pause()
	b.look("waiting", literal)
	b.press("Cancel the purge")
	b.see("do not come back: 5 so far")
	b.look("cancel", literal)
	b.press("Cancel for good")
	b.see("Cancelled.", "Rows purged 5")
	b.look("cancelled", literal)

	server.Allowed.Store(100)
	server.Undercount.Store(2)
	b.press("New purge")
	b.plan()
	b.see("Delete 13 rows")
	b.confirm()
	b.see("More rows match than were confirmed", "Rows purged 0 of 15")
	b.look("outgrown", literal)

	server.Broken.Store(true)
	b.confirm()
	b.see("the store is read-only", "Resume the purge")
	b.look("failed", literal)
	b.press("Read and print the receipt")
	b.see("Deletion receipt", "Incomplete.")
	b.look("receipt-incomplete", literal)
	ask[bool](b, "(history.back(), true)")
	b.see("Resume the purge")

	server.Broken.Store(false)
	b.press("Resume the purge")
	b.see("Rows purged 15", "A final check found no matching row")
	b.press("Tasks")
	b.see("Done", "Cancelled")
	require.Less(t, strings.Index(b.text(), "Done"), strings.Index(b.text(), "Cancelled"), "the newest is first")
	b.look("tasks", literal)
}

func TestALakeTable(t *testing.T) {
	people := icebergtest.New(t, icebergtest.Spec{Version: "3"})
	people.Append(`[{"id":1,"name":"ann"},{"id":2,"name":"` + literal + `"}]`)
	people.Append(`[{"id":3,"name":"bob"}]`)
	catalog, err := iceberg.Open(t.Context(), people.Warehouse, iceberg.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, catalog.Close()) })
	b := open(t, consoletest.Start(t, catalog).URL)
	b.signIn(consoletest.FullToken)
	b.see("Delete rows from db.people")
	b.fill("WHERE", "name = '"+literal+"'")
	b.press("Dry run")
	b.see("Rows to delete 1 of 3", "Files touched 1 of 2")
	b.press("The work, file by file")
	b.look("lake-plan", literal)
	b.confirm()
	b.see("A final check found no matching row", "are known to remain")
	require.EqualValues(t, []int64{1, 3}, people.IDs())
	b.look("lake-done", literal)
	b.press("Read and print the receipt")
	b.see("Deletion receipt", "Stages")
	b.look("lake-receipt", literal)
}
