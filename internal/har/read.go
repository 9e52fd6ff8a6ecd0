package har

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"onlooker/internal/webtext"

	"github.com/go-json-experiment/json"

	"onlooker/internal/evidence"
)

const (
	notIncluded     = "the HAR does not include it"
	onlyPart        = "the HAR holds only a part of it"
	stillCompressed = "the HAR holds it compressed"
)

// Read passes the archive to a sink as records, in the order that things happened.
func (f *File) Read(sink evidence.Sink) error {
	sink.Record(evidence.Record{Gap: &evidence.Gap{Open: true, Reach: append(evidence.InBrowser(), evidence.ReachMessages),
		Reason: "a HAR holds requests, and not the console, pages, actions or every message"}})
	for _, g := range f.gaps {
		sink.Record(evidence.Record{Gap: &evidence.Gap{Open: true, Reach: evidence.Everything(), Reason: g.Reason, Origin: g.Origin}})
	}
	var waiting messageQueue
	for i, ev := range f.events {
		waiting.release(sink, ev.at)
		var e entry
		if err := json.UnmarshalRead(io.NewSectionReader(f.json, ev.offset, ev.length), &e, lenient); err != nil {
			return fmt.Errorf("the HAR %s changed while it was read (%w); try again once it is saved", f.name, err)
		}
		address := f.addresses.of(&e.Request)
		if address == "" {
			continue
		}
		e.Request.Method = strings.ToUpper(e.Request.Method)
		id, records := strconv.Itoa(ev.entry), f.requestRecords
		if ev.isResponse {
			records = f.responseRecords
		}
		for _, r := range records(id, address, &e) {
			r.Witness, r.Time = evidence.ByBrowser, ev.at
			sink.Record(r)
			if r.End != nil && r.End.Body != nil {
				waiting.add(id, address, messagesOf(&e, r.End.Body, f.events[i:]))
			}
		}
	}
	waiting.release(sink, time.Unix(1<<50, 0))
	return nil
}

func (f *File) requestRecords(id, address string, e *entry) []evidence.Record {
	head := &evidence.Request{ID: id, Method: e.Request.Method, URL: address,
		Header: header(e.Request.Headers, e.Request.Cookies, "Cookie"), Type: strings.ToLower(e.ResourceType)}
	body := f.requestBody(&e.Request, head)
	records := []evidence.Record{{Request: head}}
	if head.HasBody = len(body.Data) > 0 || body.Lost != ""; head.HasBody {
		records = append(records, evidence.Record{Upload: &evidence.Upload{ID: id, Body: body}})
	}
	how := e.Intercepted
	if e.Aborted && e.Response.Status.value == 0 {
		how = evidence.InterceptAborted
	}
	if how != "" {
		records = append(records, evidence.Record{Action: &evidence.Action{Kind: evidence.ActionIntercept, Request: id, Target: head.Method, URL: address, Value: how}})
	}
	return records
}

func (f *File) requestBody(r *request, head *evidence.Request) *evidence.Body {
	post := cmp.Or(r.PostData, &postData{})
	contentType := cmp.Or(head.Header.Get("Content-Type"), post.MimeType)
	length, err := strconv.Atoi(head.Header.Get("Content-Length"))
	data, present := f.bytesOf(post.payload)
	if err != nil {
		length = int(r.BodySize.value)
	}
	switch {
	case len(data) > 0:
		// Chrome leaves the files out of a multipart body, and Firefox cuts a long one off.
		if webtext.ContentEncodings(head.Header) == nil && len(data) < length && !evidence.HasTag(string(data)) {
			return &evidence.Body{Type: contentType, Lost: onlyPart}
		} else if webtext.ContentEncodings(head.Header) != nil && !utf8.Valid(data) {
			return &evidence.Body{Type: contentType, Lost: stillCompressed}
		}
		return evidence.NewBody(data, asUTF8(contentType, post.payload))
	case len(post.Params) > 0 && !slices.ContainsFunc(post.Params, func(p pair) bool { return p.FileName != "" }):
		return formOf(post.Params, length, contentType)
	case post.Comment != "" || len(post.Params) > 0 || cmp.Or(post.File, post.SHA1) != "" && !present:
	case err == nil && length == 0, err != nil && evidence.IsSafe(head.Method) && r.BodySize.value == 0,
		err != nil && r.BodySize.known && r.BodySize.value == 0 && (present || r.PostData == nil) && contentType == "":
		return &evidence.Body{}
	}
	return &evidence.Body{Type: contentType, Lost: notIncluded}
}

// formOf rebuilds a form from its fields. Tools disagree on whether those are decoded, and where it
// matters only the body's length can tell.
func formOf(params []pair, length int, contentType string) *evidence.Body {
	var asGiven, encoded []string
	for _, p := range params {
		asGiven = append(asGiven, p.Name+"="+string(p.Value))
		encoded = append(encoded, url.QueryEscape(p.Name)+"="+url.QueryEscape(string(p.Value)))
	}
	given, form := strings.Join(asGiven, "&"), strings.Join(encoded, "&")
	switch _, notEncoded := url.QueryUnescape(given); {
	case webtext.MediaType(contentType) == webtext.Multipart:
	case len(given) == length:
		form = given
	case len(form) < length && len(given) < length && !strings.ContainsAny(given, " ~"):
		return &evidence.Body{Type: contentType, Lost: onlyPart}
	case len(form) != length && notEncoded == nil && strings.ContainsAny(given, "%+"):
		return &evidence.Body{Type: contentType, Lost: "the HAR does not say whether its fields are decoded"}
	}
	return evidence.NewBody([]byte(form), webtext.URLEncoded)
}

// isShort reports whether a response is less than the size that was declared. A byte-order mark may
// have gone in decoding, and onlooker's own export may have redacted it.
func isShort(data []byte, declared int) bool {
	return len(data) < declared && len(data)+len("\ufeff") != declared && !evidence.HasTag(string(data))
}

// isCompressed reports whether a response is as it was on the wire. The format wants it decoded, and not every tool obeys.
func isCompressed(data []byte, header webtext.Header) bool {
	encodings := webtext.ContentEncodings(header)
	if encodings == nil || utf8.Valid(data) {
		return false
	}
	decoded, err := webtext.Decoder(bytes.NewReader(data), encodings)
	if err != nil {
		return false
	}
	defer decoded.Close()
	size, err := io.CopyN(io.Discard, decoded, evidence.MaxBody)
	return size > 0 && (err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF))
}

// asUTF8 corrects the charset of a body that the HAR holds as text, and so has decoded already.
func asUTF8(contentType string, p payload) string {
	media := webtext.MediaType(contentType)
	if p.Text == nil || p.Encoding != "" || !strings.Contains(strings.ToLower(contentType), "charset") || media == webtext.URLEncoded || media == webtext.Multipart {
		return contentType
	}
	return media + "; charset=utf-8"
}

func (f *File) bytesOf(p payload) (data []byte, present bool) {
	if name := cmp.Or(p.File, p.SHA1); name != "" && f.attachments != nil {
		// Opening a named pipe would wait for ever.
		if info, err := fs.Stat(f.attachments, name); err != nil || !info.Mode().IsRegular() {
			return nil, false
		}
		file, err := f.attachments.Open(name)
		if err != nil {
			return nil, false
		}
		defer func() { _ = file.Close() }()
		data, err = io.ReadAll(io.LimitReader(file, evidence.MaxBody+1))
		return data, err == nil
	} else if p.Text == nil {
		return nil, false
	} else if p.Encoding == "" {
		return []byte(*p.Text), true
	}
	data, err := base64.StdEncoding.DecodeString(*p.Text)
	if err != nil || !strings.EqualFold(p.Encoding, "base64") {
		return nil, false
	}
	return data, true
}

func (f *File) responseRecords(id, _ string, e *entry) []evidence.Record {
	r := &e.Response
	end := &evidence.End{ID: id, Error: string(cmp.Or(r.Error, r.FailureText))}
	end.Cancelled = strings.Contains(end.Error, "ABORTED") || strings.Contains(strings.ToLower(end.Error), "cancel")
	status := int(r.Status.value)
	if status < http.StatusContinue {
		end.Cancelled = end.Cancelled || end.Error == ""
		return []evidence.Record{{End: end}}
	}
	head := &evidence.Response{ID: id, Status: status, Header: header(r.Headers, r.Cookies, "Set-Cookie"), Source: source(e)}
	end.Body = f.responseBody(e, head)
	return []evidence.Record{{Response: head}, {End: end}}
}

func source(e *entry) evidence.Source {
	switch revalidated := e.Response.Status.value == http.StatusNotModified; {
	case e.Fulfilled:
		return evidence.FromNowhere
	case e.Aborted:
		return evidence.FromBrowser
	case e.Response.ViaServiceWorker, e.FetchType == "Service Worker":
		return evidence.FromServiceWorker
	case !revalidated && (e.FromCache != "" && e.FromCache != "false" || strings.HasSuffix(e.FetchType, "Cache")):
		return evidence.FromCache
	}
	return evidence.FromNetwork
}

func (f *File) responseBody(e *entry, head *evidence.Response) *evidence.Body {
	c := e.Response.Content
	contentType := cmp.Or(head.Header.Get("Content-Type"), c.MimeType)
	data, present := f.bytesOf(c.payload)
	bodiless := e.Request.Method == http.MethodHead || head.Status == http.StatusNoContent || head.Status < http.StatusOK
	// An empty text is also how several tools write a body that they did not keep.
	empty := head.Header.Get("Content-Length") == "0" && c.Size.value == 0 && head.Status != http.StatusNotModified ||
		present && c.Size == some(0) && e.Response.BodySize == some(0) && head.Header.Get("Content-Length") == "" && c.Comment == "" &&
			head.Status != http.StatusNotModified && head.Source != evidence.FromCache
	declared := int(c.Size.value)
	// Firefox gives the size of what it kept, so the header counts too.
	if length, err := strconv.Atoi(head.Header.Get("Content-Length")); err == nil && webtext.ContentEncodings(head.Header) == nil {
		declared = max(declared, length)
	}
	if isCompressed(data, head.Header) {
		return &evidence.Body{Type: contentType, Lost: stillCompressed} // without the bytes, which could hide a secret
	}
	body := evidence.NewBody(data, asUTF8(contentType, c.payload))
	switch {
	case len(data) == 0 && !bodiless && !empty:
		body.Lost = notIncluded
	case e.Response.Error != "" || e.Response.FailureText != "":
		body.Lost = "the response was cut off"
	case len(data) > 0 && isShort(data, declared):
		body.Lost = onlyPart
	}
	return body
}
