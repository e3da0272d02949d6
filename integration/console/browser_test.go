//go:build integration

// Package console_test drives the console in headless Chromium, by keyboard alone.
package console_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/programs"
)

var screenshots = flag.String("screenshots", "", "save a picture of each state in this folder")

const (
	patience = 40 * time.Second
	maxTabs  = 40
)

func TestMain(m *testing.M) { programs.Main(m) }

type browser struct {
	t   *testing.T
	ctx context.Context
}

// open starts a browser on a page. The test fails if any page breaks its content security policy.
func open(t *testing.T, url string) *browser {
	program, err := exec.LookPath("chromium")
	require.NoError(t, err)
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(program), chromedp.Flag("no-sandbox", os.Geteuid() == 0)}
	for _, name := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update",
		"disable-sync", "disable-dev-shm-usage", "hide-scrollbars",
	} {
		options = append(options, chromedp.Flag(name, true))
	}
	options = append(options, chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
	ctx, stopProcess := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, stopTab := chromedp.NewContext(ctx)
	var listening sync.WaitGroup
	t.Cleanup(func() {
		stopTab()
		stopProcess()
		listening.Wait()
	})
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			// The dashboard's page asks for fonts from another site, which its policy is there to stop.
			if strings.Contains(message.Text, "Content Security Policy") && !strings.Contains(message.Text, "fonts.g") {
				t.Error(message.Text)
			}
		}
	})
	b := &browser{t, ctx}
	b.do(chromedp.EmulateViewport(1100, 720))
	// A headless window is never the active one, so it would show no focus.
	_, err = chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	require.NoError(t, err)
	b.do(chromedp.Navigate(url))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, stop := context.WithTimeout(b.ctx, patience)
	defer stop()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

// ask evaluates a script, and tries again if the page was being replaced.
func ask[T any](b *browser, script string) (value T) {
	b.t.Helper()
	b.until(script, func() (err error) {
		value, err = chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
		return err
	})
	return value
}

func (b *browser) until(what string, try func() error) {
	b.t.Helper()
	deadline := time.Now().Add(patience)
	for err := try(); err != nil; err = try() {
		require.True(b.t, time.Now().Before(deadline), "gave up on %s: %v", what, err)
		time.Sleep(50 * time.Millisecond)
	}
}

// text is the loaded page's words, with one space between each two.
func (b *browser) text() string {
	return strings.Join(strings.Fields(ask[string](b, `document.readyState == "complete" ? document.body.innerText : ""`)), " ")
}

// see waits for a page with all of these phrases.
func (b *browser) see(phrases ...string) {
	b.t.Helper()
	b.until("a page", func() error {
		text := b.text()
		for _, phrase := range phrases {
			if !strings.Contains(text, phrase) {
				return fmt.Errorf("%q is not in %q", phrase, text)
			}
		}
		return nil
	})
}

func (b *browser) focusIsOn(label string) bool {
	return strings.HasPrefix(ask[string](b, `(e => e && e != document.body ? (e.labels?.[0] ?? e).innerText.trim() : "")(document.activeElement)`), label)
}

// tabTo presses Tab until the control whose label starts so has the focus.
func (b *browser) tabTo(label string) {
	b.t.Helper()
	for tabs := 0; !b.focusIsOn(label); tabs++ {
		require.Less(b.t, tabs, maxTabs, "the keyboard does not reach %q in %q", label, b.text())
		b.do(chromedp.KeyEvent(kb.Tab))
	}
	require.Equal(b.t, "solid", ask[string](b, `getComputedStyle(document.activeElement).outlineStyle`), "the focus on %q shows", label)
}

func (b *browser) press(label string) {
	b.t.Helper()
	b.tabTo(label)
	b.do(chromedp.KeyEvent(kb.Enter))
}

func (b *browser) fill(label, text string) {
	b.t.Helper()
	b.tabTo(label)
	ask[bool](b, `(document.activeElement.select(), true)`)
	b.do(chromedp.KeyEvent(text))
}

// pause stops a task's page from loading itself again. A key that is pressed during such a load is lost.
func (b *browser) pause() {
	b.t.Helper()
	b.until("the pause", func() error {
		if strings.Contains(b.text(), "Resume updates") {
			return nil
		}
		if b.focusIsOn("Pause updates") && ask[string](b, "location.search") == "" {
			b.do(chromedp.KeyEvent(kb.Enter))
			time.Sleep(time.Second)
		}
		return errors.New("the page is still live")
	})
}

// look checks that the page fits a phone and a desk, and holds no secret outside its body. It takes the pictures.
func (b *browser) look(state string, secrets ...string) {
	b.t.Helper()
	kept := ask[string](b, `JSON.stringify([location.href, document.title, document.cookie, localStorage, sessionStorage,
		[...document.querySelectorAll("[href], [action]")].map(e => e.href ?? e.action)])`)
	for _, secret := range secrets {
		require.NotContains(b.t, kept, secret, state)
	}
	for _, view := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "light", 360}, {"dark", "dark", 1100}, {"light", "light", 1100}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}},
		})
		require.NoError(b.t, err)
		b.do(chromedp.EmulateViewport(view.width, 720))
		if *screenshots != "" {
			b.save(state+"-"+view.name+".png", chromedp.FullScreenshot(100))
		}
		if width := ask[int64](b, "document.documentElement.scrollWidth"); width > view.width {
			b.t.Errorf("%s is %d pixels wide in a window of %d", state, width, view.width)
		}
	}
}

// save makes a file, and keeps it if pictures were asked for.
func (b *browser) save(name string, capture chromedp.Action[[]byte]) []byte {
	b.t.Helper()
	data, err := chromedp.Run(b.ctx, capture)
	require.NoError(b.t, err)
	if *screenshots != "" {
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name), data, 0o644))
	}
	return data
}
