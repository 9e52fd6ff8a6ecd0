package witness

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

//go:embed timers.js
var timersJS string

// WatchTimers has the pages that the tab loads from now on keep track of their timers, for Timers.
func (d *Driver) WatchTimers(ctx context.Context) error {
	tab, cancel := d.within(ctx)
	defer cancel()
	script := page.AddScriptToEvaluateOnNewDocumentParams{Source: timersJS}
	_, err := chromedp.Call(tab, page.AddScriptToEvaluateOnNewDocument, script)
	return err
}

// Timers counts the page's timers that are due within a time, apart from clocks and polls that have run a few times.
// If runEarly is set, it runs the earliest of them now.
func (d *Driver) Timers(ctx context.Context, within time.Duration, runEarly bool) (int, error) {
	tab, cancel := d.within(ctx)
	defer cancel()
	return chromedp.Run(tab, chromedp.Evaluate[int](fmt.Sprintf("onlookerTimers(%d, %t)", within.Milliseconds(), runEarly)))
}
