package proxy

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"onlooker/internal/webtext"
)

// requestTarget is the path and query exactly as the client wrote them.
func requestTarget(r *http.Request) string {
	target := r.RequestURI
	if _, rest, absolute := strings.Cut(target, "://"); absolute && !strings.HasPrefix(target, "/") {
		target = ""
		if i := strings.IndexAny(rest, "/?"); i >= 0 {
			target = rest[i:]
		}
	}
	if !strings.HasPrefix(target, "/") {
		target = "/" + target
	}
	var out strings.Builder
	for i, c := range target {
		invalidUTF8 := c == '\ufffd' && !strings.HasPrefix(target[i:], "\ufffd")
		if invalidUTF8 { // a record must be valid text
			fmt.Fprintf(&out, "%%%02X", target[i])
		} else {
			out.WriteRune(c)
		}
	}
	return out.String()
}

// outbound makes the request for the server, as near to the client's own as net/http allows.
func (x *exchange) outbound(scheme, host, target string) *http.Request {
	to := &url.URL{Scheme: scheme, Host: host}
	path, query, hasQuery := strings.Cut(target, "?")
	to.RawQuery, to.ForceQuery = query, hasQuery
	// Opaque is sent untouched, but one that starts with two slashes would be read as a host.
	to.Opaque = path
	if strings.HasPrefix(path, "//") {
		to.Opaque, to.Path, to.RawPath = "", webtext.Unescape(path), path
	}
	header := x.r.Header // the record has its own copy
	upgrade, wantsTrailers := header.Get("Upgrade"), strings.Contains(header.Get("Te"), "trailers")
	removeHopHeaders(header)
	if strings.EqualFold(upgrade, "websocket") { // any other protocol would carry requests past us
		header["Connection"], header["Upgrade"] = []string{"Upgrade"}, []string{upgrade}
	}
	if wantsTrailers {
		header["Te"] = []string{"trailers"}
	}
	if _, has := header["User-Agent"]; !has {
		header["User-Agent"] = nil // or net/http would add its own
	}
	out := &http.Request{
		Method:        x.r.Method,
		URL:           to,
		Host:          host,
		Header:        header,
		ContentLength: x.r.ContentLength,
		Trailer:       x.r.Trailer,
	}
	if x.upload != nil {
		out.Body = x.upload
		_ = http.NewResponseController(x.w).EnableFullDuplex()
	}
	return out
}

// hopHeaders apply to one connection, so a proxy does not pass them on.
var hopHeaders = []string{
	"Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

func removeHopHeaders(header http.Header) {
	for _, line := range header["Connection"] {
		for name := range strings.SplitSeq(line, ",") {
			header.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range hopHeaders {
		delete(header, name)
	}
}
