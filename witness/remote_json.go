package witness

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json"
)

// serveJSON answers a browser's HTTP endpoints from CDP, because a remote browser may have none.
func (r *Remote) serveJSON(w http.ResponseWriter, request *http.Request) {
	ctx, cancel := context.WithTimeout(request.Context(), discoveryTimeout)
	defer cancel()
	answer, err := r.answerJSON(ctx, request)
	if err != nil {
		http.Error(w, "onlooker: "+err.Error(), http.StatusNotFound)
	} else if text, isText := answer.(string); isText {
		_, _ = io.WriteString(w, text)
	} else {
		w.Header().Set("Content-Type", "application/json; charset=UTF-8")
		_ = json.MarshalWrite(w, answer, lenient)
	}
}

func (r *Remote) answerJSON(ctx context.Context, request *http.Request) (any, error) {
	describe := func(tab Tab) params {
		return params{"id": tab.ID, "type": "page", "url": tab.URL, "title": tab.Title, "description": "",
			"webSocketDebuggerUrl": "ws://" + request.Host + "/devtools/page/" + tab.ID}
	}
	verb, rest, _ := strings.Cut(strings.Trim(strings.TrimPrefix(request.URL.Path, "/json"), "/"), "/")
	id := target.ID(rest)
	switch verb {
	case "version":
		v, err := send(r.own, "", browser.GetVersion, cdp.Empty{})(ctx)
		return params{
			"Browser": v.Product, "Protocol-Version": v.ProtocolVersion, "User-Agent": v.UserAgent, "V8-Version": v.JsVersion,
			"WebKit-Version": "537.36 (" + v.Revision + ")", "webSocketDebuggerUrl": "ws://" + request.Host + browserPath,
		}, err
	case "", "list":
		tabs, err := r.Tabs(ctx)
		list := []params{}
		for _, tab := range tabs {
			list = append(list, describe(tab))
		}
		return list, err
	case "new":
		if request.Method != http.MethodPut {
			return nil, errors.New("/json/new takes only PUT")
		}
		address, _ := url.PathUnescape(request.URL.RawQuery)
		address = cmp.Or(address, "about:blank")
		made, err := send(r.own, "", target.CreateTarget, target.CreateTargetParams{URL: address})(ctx)
		return describe(Tab{ID: string(made.TargetID), URL: address}), err
	case "activate":
		return "Target activated", send(r.own, "", target.ActivateTarget, target.ActivateTargetParams{TargetID: id}).done(ctx)
	case "close":
		return "Target is closing", send(r.own, "", target.CloseTarget, target.CloseTargetParams{TargetID: id}).done(ctx)
	}
	return nil, errors.New("a remote browser has only /json/version, list, new, activate and close")
}
