package witness

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"
	"github.com/go-json-experiment/json"
)

// Driver works a tab in a browser of onlooker's own. It is never used on the agent's.
type Driver struct {
	tab context.Context
	// Close closes the tab.
	Close func()
}

// Drive opens a tab in the browser at a CDP WebSocket URL.
func Drive(url string) (*Driver, error) { return drive(url) }

// DriveAlone opens a tab with cookies, storage and a cache of its own.
func DriveAlone(url string) (*Driver, error) { return drive(url, chromedp.WithNewBrowserContext()) }

func drive(url string, options ...chromedp.ContextOption) (*Driver, error) {
	allocator, cancelAllocator := remote.NewAllocator(context.Background(), url, remote.NoModifyURL)
	tab, cancelTab := chromedp.NewContext(allocator, append(options, chromedp.WithErrorf(func(string, ...any) {}))...)
	d := &Driver{tab: tab, Close: func() {
		cancelTab()
		cancelAllocator()
	}}
	if err := chromedp.Do(tab); err != nil {
		d.Close()
		return nil, fmt.Errorf("cannot open a tab: %w", err)
	}
	// A dialog would otherwise stop the page for good.
	dialogs := chromedp.Events(tab, page.JavascriptDialogOpening)
	go func() {
		for _, err := range dialogs {
			if err == nil {
				_, _ = chromedp.Call(tab, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{})
			}
		}
	}()
	return d, nil
}

// within returns the tab's context, ending with ctx or after a while.
func (d *Driver) within(ctx context.Context) (context.Context, func()) {
	const limit = 30 * time.Second
	tab, cancel := context.WithTimeout(d.tab, limit)
	stop := context.AfterFunc(ctx, cancel)
	return tab, func() {
		stop()
		cancel()
	}
}

// Visit loads a page.
func (d *Driver) Visit(ctx context.Context, url string) error {
	tab, cancel := d.within(ctx)
	defer cancel()
	return chromedp.Do(tab, chromedp.Navigate(url))
}

type cookieList struct {
	Cookies []Cookie `json:"cookies"`
}

var setCookies = cdp.Command[cookieList, cdp.Empty]{Method: network.SetCookies.Method}

// SignIn gives the browser an identity. No request is sent.
func (d *Driver) SignIn(ctx context.Context, identity Identity) error {
	tab, cancel := d.within(ctx)
	defer cancel()
	cookies := append([]Cookie{}, identity.Cookies...)
	for i := range cookies {
		cookies[i].Expires = max(cookies[i].Expires, 0) // Playwright writes -1 for a session cookie
	}
	if _, err := chromedp.Call(tab, setCookies, cookieList{cookies}); err != nil {
		return fmt.Errorf("the browser refused the cookies: %w", err)
	}
	if len(identity.Origins) == 0 {
		return nil
	}
	return writeStorage(tab, identity.Origins)
}

// storeItems is a script that copies a Storage, given as JSON, into its page's web storage.
const storeItems = `for (const area of ["localStorage", "sessionStorage"])
	for (const item of (%s)[area] ?? []) self[area].setItem(item.name, item.value)`

// writeStorage fills each origin's web storage. Only a page of that origin can write it, so the tab
// visits each one, and every request is answered here with an empty page.
func writeStorage(tab context.Context, origins []Storage) error {
	paused := chromedp.Events(tab, fetch.RequestPaused)
	go func() {
		for request, err := range paused {
			if err == nil {
				_, _ = chromedp.Call(tab, fetch.FulfillRequest, fetch.FulfillRequestParams{
					RequestID:       request.RequestID,
					ResponseCode:    200,
					ResponseHeaders: []*fetch.HeaderEntry{{Name: "Content-Type", Value: "text/html"}},
					Body:            []byte(`<link rel=icon href="data:,">`),
				})
			}
		}
	}()
	_, err := chromedp.Call(tab, fetch.Enable, fetch.EnableParams{})
	for _, s := range origins {
		items, _ := json.Marshal(s, lenient)
		visit := chromedp.Navigate(s.Origin + "/onlooker-storage")
		store := chromedp.Evaluate[chromedp.Void](fmt.Sprintf(storeItems, items))
		err = errors.Join(err, chromedp.Do(tab, visit, store))
	}
	err = errors.Join(err, chromedp.Do(tab, chromedp.Navigate("about:blank")))
	_, disableErr := chromedp.Call(tab, fetch.Disable, cdp.Empty{})
	return errors.Join(err, disableErr)
}
