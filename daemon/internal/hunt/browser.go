package hunt

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
)

const formType, jsonType = "application/x-www-form-urlencoded", "application/json"

// message is a request that a page means to send.
type message struct {
	method, url       string
	contentType, body string
	header            http.Header
	// navigates is set for a link or a form, and not for a script's fetch.
	navigates bool
}

// browser is one tab, as the network sees it: cookies, redirects, and the headers that Chromium adds.
type browser struct {
	transport *http.Transport
	jar       http.CookieJar
	page      *url.URL // nil until the first has loaded
}

func newBrowser(network *Network, proxyURL string) *browser {
	jar, _ := cookiejar.New(nil) // it has no error to return
	viaProxy := func(*http.Request) (*url.URL, error) { return url.Parse(proxyURL) }
	return &browser{jar: jar, transport: &http.Transport{Proxy: viaProxy, DialContext: network.Dial}}
}

// send follows a message's redirects, and returns the last body.
func (b *browser) send(ctx context.Context, m message) ([]byte, error) {
	for {
		r, err := http.NewRequestWithContext(ctx, m.method, m.url, strings.NewReader(m.body))
		if err != nil {
			return nil, err
		}
		b.addHeaders(r, m)
		response, err := b.transport.RoundTrip(r)
		if err != nil {
			return nil, err
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		b.jar.SetCookies(r.URL, response.Cookies())
		next, _ := response.Location()
		switch response.StatusCode {
		case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		case http.StatusFound, http.StatusSeeOther:
			keepsMethod := response.StatusCode == http.StatusFound && m.method != http.MethodPost
			if !keepsMethod {
				m.method, m.contentType, m.body = http.MethodGet, "", ""
			}
		default:
			if m.navigates {
				b.page = r.URL
			}
			return body, err
		}
		m.url = next.String()
	}
}

func (b *browser) addHeaders(r *http.Request, m message) {
	h := r.Header
	h.Set("User-Agent", "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36")
	h.Set("Accept", "*/*")
	h.Set("Sec-Fetch-Dest", "empty")
	h.Set("Sec-Fetch-Mode", "cors")
	h.Set("Sec-Fetch-Site", "none")
	if m.navigates {
		h.Set("Accept", "text/html,application/xhtml+xml,*/*;q=0.8")
		h.Set("Sec-Fetch-Dest", "document")
		h.Set("Sec-Fetch-Mode", "navigate")
		h.Set("Upgrade-Insecure-Requests", "1")
	}
	// The agent reaches another host only by typing its address.
	if b.page != nil && b.page.Host == r.URL.Host {
		h.Set("Sec-Fetch-Site", "same-origin")
		h.Set("Referer", b.page.String())
	}
	if m.method != http.MethodGet {
		h.Set("Origin", "http://"+r.URL.Host)
	}
	if m.contentType != "" {
		h.Set("Content-Type", m.contentType)
	}
	for _, cookie := range b.jar.Cookies(r.URL) {
		r.AddCookie(cookie)
	}
	maps.Copy(h, m.header)
}
