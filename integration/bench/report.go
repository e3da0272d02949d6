//go:build integration

package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"os"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/segpurge/segpurge/integration/bench/dataset"
)

// target bounds a ratio. The zero value is no target.
type target struct {
	Bound   float64
	IsFloor bool
}

func atLeast(bound float64) target { return target{bound, true} }
func atMost(bound float64) target  { return target{bound, false} }

func (t target) String() string {
	switch {
	case t.Bound == 0:
		return ""
	case t.IsFloor:
		return fmt.Sprintf("≥ %g", t.Bound)
	default:
		return fmt.Sprintf("≤ %g", t.Bound)
	}
}

// result is one ratio of two figures from the same run.
type result struct {
	Case, Work, Figures string
	Ratio               float64
	Target              target
}

func timeRatio(work string, over, under time.Duration, goal target) result {
	return result{Work: work, Figures: seconds(over) + " / " + seconds(under), Ratio: over.Seconds() / under.Seconds(), Target: goal}
}

func sizeRatio(work string, over, under int64, goal target) result {
	figures := fmt.Sprintf("%.1f MB / %.1f MB", float64(over)/1e6, float64(under)/1e6)
	return result{Work: work, Figures: figures, Ratio: float64(over) / float64(under), Target: goal}
}

// Verdict is "met", "missed", or empty where there is no target.
func (r result) Verdict() string {
	switch t := r.Target; {
	case t.Bound == 0:
		return ""
	case t.IsFloor && r.Ratio >= t.Bound, !t.IsFloor && r.Ratio <= t.Bound:
		return "met"
	default:
		return "missed"
	}
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3g s", d.Seconds()) }

func comma(n int) string { return humanize.Comma(int64(n)) }

func describe(set dataset.Set) string {
	return fmt.Sprintf("%s × %s rows of %s", comma(set.Segments), comma(set.Rows), set.Shape.Name)
}

func writeReport(out io.Writer, results []result, scale float64) error {
	var text strings.Builder
	text.WriteString("| Case | Work | Measured | Ratio | Target | |\n|---|---|---|--:|--:|---|\n")
	for _, r := range results {
		fmt.Fprintf(&text, "| `%s` | %s | %s | %.2f | %s | %s |\n", r.Case, r.Work, r.Figures, r.Ratio, r.Target, r.Verdict())
	}
	fmt.Fprintf(&text, "\n%d cores of %s, %s, Pinot 1.5.1.\n", runtime.NumCPU(), processorName(), runtime.Version())
	if scale != 1 {
		fmt.Fprintf(&text, "Sizes were scaled by %g; the targets are set for 1.\n", scale)
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func processorName() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // The name is a courtesy, and some processors give none.
	if found := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); found != nil {
		return string(found[1])
	}
	return runtime.GOARCH
}

//go:embed chart.svg.tmpl
var chartTemplate string

// Each bar is scaled so that its target falls on one line, at targetWidth.
const (
	chartTop    = 44
	barSpacing  = 42
	targetWidth = 300
	widestBar   = 600
)

// writeChart draws the results that have targets.
func writeChart(path string, results []result) error {
	type bar struct {
		Result   result
		Y, Width int
	}
	chart := struct {
		Bars           []bar
		Height, Target int
	}{Height: chartTop, Target: targetWidth}
	for _, r := range results {
		if r.Target.Bound != 0 {
			chart.Bars = append(chart.Bars, bar{r, chart.Height, min(int(targetWidth*r.Ratio/r.Target.Bound), widestBar)})
			chart.Height += barSpacing
		}
	}
	var svg bytes.Buffer
	if err := template.Must(template.New("chart").Parse(chartTemplate)).Execute(&svg, chart); err != nil {
		return err
	}
	return os.WriteFile(path, svg.Bytes(), 0o644)
}
