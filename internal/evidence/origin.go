package evidence

import (
	"cmp"
	"slices"

	"onlooker/internal/webtext"
)

// LastOrigin is that of the last page in a history or, if it has no page, of its last request.
func (h *History) LastOrigin() string {
	if states := h.Of(KindState); len(states) > 0 {
		return webtext.ParseURL(states[len(states)-1].State.URL).Origin
	}
	var ofPage, ofRequest string
	for _, x := range slices.Backward(h.Exchanges) {
		// Frames, such as advertisements, load after their page and are documents too.
		framed := x.Request.Header.Get("Sec-Fetch-Dest") == "iframe" || x.Page != nil && x.Page.Request.Frame != ""
		isHTML := x.Response != nil && webtext.MediaType(x.Response.Header.Get("Content-Type")) == "text/html"
		switch {
		case !x.ToServer():
		case x.Type() == "document" && !framed:
			return x.URL.Origin
		case isHTML && !framed:
			ofPage = x.URL.Origin
		default:
			ofRequest = cmp.Or(ofRequest, x.URL.Origin)
		}
	}
	return cmp.Or(ofPage, ofRequest)
}
