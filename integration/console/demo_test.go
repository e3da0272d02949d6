//go:build integration

package console_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/programs"
)

func TestFromTheFormToAReceiptOnTheDemo(t *testing.T) {
	const (
		person = "maria.lindqvist"
		where  = "userId = '" + person + "@example.com'"
	)
	demo := programs.Start(t, []string{"TMPDIR=" + t.TempDir()}, "segpurge", "demo", "--serve")
	demo.Until(t, func() bool { return strings.HasSuffix(demo.Stdout(), "\n") })
	url := strings.TrimSpace(demo.Stdout())
	count := func(where string) string {
		return strings.TrimSpace(programs.Run(t, 0, nil, "segpurge", "count", "--scheduler", url, "--table", "spans", "--where", where))
	}

	b := open(t, url)
	b.see("Delete rows from spans", "userId STRING inverted", "startTimeMs LONG time")
	require.Equal(t, where, ask[string](b, `document.querySelector("textarea").value`))
	b.look("form", person)

	b.fill("WHERE", "tenantId = 'åcme' AND usrId = 'x'")
	b.press("Dry run")
	b.see("tenantId = 'åcme' AND usrId = 'x'")
	require.Equal(t, "usrId", ask[string](b, `document.querySelector("mark").textContent`))
	b.look("fault")

	b.fill("WHERE", "operation = 'Charge'")
	b.press("Dry run")
	b.see("tick “Allow a scan”")
	b.look("options")
	b.tabTo("Allow a scan")
	b.do(chromedp.KeyEvent(" "))
	b.press("Dry run")
	b.see("purge.query.force = true", "14 of 14")
	b.press("Edit")
	b.see("Delete rows from")
	b.tabTo("Allow a scan")
	b.do(chromedp.KeyEvent(" "))

	b.fill("WHERE", where)
	b.fill("Ticket", "GDPR-1042")
	b.fill("Your name", "On-call <b>")
	b.press("Dry run")
	b.see("192 of 112,000", "6 of 14 segments", "NO_TIME_BOUND")
	require.Equal(t, []int{14, 6}, ask[[]int](b, `[".plot rect", ".plot .lit"].map(s => document.querySelectorAll(s).length)`))
	b.look("plan", person)

	b.fill("To confirm", "spans"+kb.Enter)
	require.True(t, ask[bool](b, `document.activeElement.validity.patternMismatch`))
	require.Equal(t, "192", count(where), "a wrong name deletes nothing")
	b.confirm()
	b.see("GDPR-1042-", "Rows purged 192", "A final check found no matching row")
	b.look("done", person)
	require.Equal(t, []string{"0", "111808"}, []string{count(where), count("traceId IS NOT NULL")})

	b.press("Read and print the receipt")
	b.see("Deletion receipt", "Rows purged: 192", "On-call <b> (console, from 127.0.0.1)")
	require.NotContains(t, b.text(), person)
	b.look("receipt", person)
	require.Equal(t, 1, strings.Count(string(b.save("receipt.pdf", chromedp.PrintToPDF())), "/Type /Page\n"), "it prints on one page")

	b.do(chromedp.Navigate(url))
	b.press("Dry run")
	b.see("No visible row matches")
	b.look("no-match", person)

	demo.Signal(t, syscall.SIGINT)
	demo.Wait(t, 0)
}

func TestTheDemoRefusesABadAddress(t *testing.T) {
	refusal := programs.Run(t, 2, nil, "segpurge", "--json", "demo", "--serve", "--listen", "no-port")
	require.Contains(t, refusal, "must be a loopback address")
}
