package witness

import (
	"context"
	"slices"
	"strings"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp"
)

// joinFeatures makes one flag of each list of features. The browser reads only the last flag of a name,
// so a caller's list would otherwise undo ours.
func joinFeatures(flags []string) []string {
	for _, prefix := range []string{"--disable-features=", "--enable-features="} {
		var lists []string
		flags = slices.DeleteFunc(flags, func(flag string) bool {
			list, isList := strings.CutPrefix(flag, prefix)
			if isList {
				lists = append(lists, list)
			}
			return isList
		})
		if lists != nil {
			flags = slices.Insert(flags, 0, prefix+strings.Join(lists, ","))
		}
	}
	return flags
}

// ExtraFlagsVariable holds flags that Chromium on Linux adds after all others.
const ExtraFlagsVariable = "CHROME_EXTRA_FLAGS"

// withoutOtherProxy drops extra flags that would move the browser to another proxy. A run sets such flags
// for its agent, which may start onlooker in turn.
func withoutOtherProxy(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		return strings.HasPrefix(entry, ExtraFlagsVariable+"=") && strings.Contains(entry, "proxy-")
	})
}

// Show opens a browser's start pages, the first in a tab that is there already. Given on the command line,
// they would load before an observer could attach. It does not wait for a page that is slow.
func (b *Browser) Show(ctx context.Context, tab string, urls []string) error {
	const navigate, newTab = "Page.navigate", "Target.createTarget"
	c, err := dial(ctx, b.pageURL(tab), []string{navigate, newTab})
	if err != nil {
		return err
	}
	go c.read(func(*cdproto.Message) {})
	defer func() {
		c.close()
		<-c.done
	}()
	method := navigate
	for _, url := range urls {
		waiting, cancel := context.WithTimeout(ctx, callTimeout)
		_ = send(c, "", cdp.Command[params, cdp.Empty]{Method: method}, params{"url": url}).done(waiting)
		cancel()
		method = newTab
	}
	return nil
}
