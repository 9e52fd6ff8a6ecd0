package render

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"onlooker/daemon/internal/signin"
	"onlooker/daemon/internal/wait"
	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

const (
	// renderQuiet is how long a rendered page must have been still before it is taken to be complete.
	renderQuiet = 300 * time.Millisecond
	// promptLook is how soon a page answers when its scripts are idle.
	promptLook = 100 * time.Millisecond
	// restlessSpells is how many quiet spells a page gets to stop changing in. One with a clock never does.
	restlessSpells = 8
	// longPoll is how long a request may go unanswered before it is no longer waited for.
	longPoll = 5 * time.Second
)

// visit is what one rendered page has shown and sent.
type visit struct {
	origin string
	with   signin.Credentials

	mu       sync.Mutex // no other lock is taken while it is held
	inFlight map[string]*evidence.Request
	busyAt   time.Time
	document *evidence.Response
	state    *evidence.State
	broken   string // why the page may show less than the record
	stalled  bool   // the wait ended with requests in flight
}

func (v *visit) note(record evidence.Record) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch byProxy := record.Witness == evidence.ByProxy; {
	case record.State != nil:
		v.state = record.State
	case record.Gap != nil:
		v.broken = record.Gap.Reason
	case !byProxy && record.Request != nil: // known before the proxy has it
		v.busyAt = time.Now()
	case !byProxy:
	case record.Request != nil && !record.Request.Housekeeping:
		v.inFlight[record.Request.ID], v.busyAt = record.Request, time.Now()
	case record.Response != nil && v.inFlight[record.Response.ID] != nil:
		v.noteResponse(v.inFlight[record.Response.ID], record.Response)
	case record.End != nil && v.inFlight[record.End.ID] != nil:
		v.noteEnd(v.inFlight[record.End.ID], record.End)
	}
}

func (v *visit) noteResponse(request *evidence.Request, response *evidence.Response) {
	x := evidence.Exchange{Request: request, Response: response}
	status := x.Status()
	spoilsAnyRequest := status == http.StatusUnauthorized || status >= http.StatusInternalServerError
	deniesData := v.carriesData(request) && (status == http.StatusForbidden || status == http.StatusTooManyRequests)
	switch {
	case v.isDocument(request):
		v.document = response
	case x.IsStream():
		delete(v.inFlight, response.ID)
	case spoilsAnyRequest, deniesData:
		v.broken = "its request for " + request.URL + " was answered " + http.StatusText(status)
	}
}

// isDocument reports whether a request is for the page itself. A browser sends no Sec-Fetch-Dest over plain HTTP.
// There the page is the first navigation that is not redirected.
func (v *visit) isDocument(request *evidence.Request) bool {
	if destination := request.Header.Get("Sec-Fetch-Dest"); destination != "" {
		return destination == "document"
	}
	navigates := request.Header.Get("Upgrade-Insecure-Requests") != ""
	return navigates && (v.document == nil || v.document.Status/100 == 3)
}

func (v *visit) noteEnd(request *evidence.Request, end *evidence.End) {
	failed := end.Error != "" && !end.Refused && !end.Cancelled
	if failed && v.carriesData(request) {
		v.broken = "its request for " + request.URL + " failed: " + end.Error
	}
	delete(v.inFlight, end.ID)
	v.busyAt = time.Now()
}

// carriesData reports whether the page could be showing less than the record for want of a request's answer.
func (v *visit) carriesData(request *evidence.Request) bool {
	decorative := []string{"image", "font", "audio", "video", "manifest"}
	return webtext.ParseURL(request.URL).Origin == v.origin && !slices.Contains(decorative, request.Header.Get("Sec-Fetch-Dest"))
}

// settle waits until the page has been still between two looks. A silent network is not enough: a
// page that is busy starting up has yet to ask for its data.
func (v *visit) settle(ctx context.Context, look func(context.Context)) bool {
	for restless := 0; v.awaitAnswers(ctx); {
		look(ctx)
		busyAt, shown := v.latest()
		sent := func() bool {
			at, _ := v.latest()
			return at.After(busyAt)
		}
		for began := time.Now(); time.Since(began) < renderQuiet && !sent(); {
			if !wait.For(ctx, wait.Poll) {
				return false
			}
		}
		asked := time.Now()
		look(ctx)
		if sent() || !v.answered() {
			restless = 0
			continue
		}
		_, shownNow := v.latest()
		restless++
		still := time.Since(asked) < promptLook && bytes.Equal(shown, shownNow)
		if still || restless == restlessSpells {
			return ctx.Err() == nil
		}
	}
	return false
}

func (v *visit) latest() (busyAt time.Time, shown []byte) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.state != nil && v.state.DOM != nil {
		shown = v.state.DOM.Data
	}
	return v.busyAt, shown
}

// answered reports whether the page has nothing in flight. A long poll is not waited for to its end.
func (v *visit) answered() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.stalled = len(v.inFlight) > 0
	return !v.stalled || time.Since(v.busyAt) > longPoll
}

func (v *visit) awaitAnswers(ctx context.Context) bool {
	for ctx.Err() == nil && !v.answered() {
		wait.For(ctx, wait.Poll)
	}
	return ctx.Err() == nil
}

// fill puts what the page showed into a read, or says why it cannot stand for the record.
func (v *visit) fill(read *evidence.Read, loadErr error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, request := range v.inFlight {
		// There is no telling a long poll from the record that is slow to come.
		if v.carriesData(request) && v.stalled {
			v.broken = "its request for " + request.URL + " was not answered in time; read the record back without render"
		}
	}
	switch {
	case v.document == nil:
		return errors.Join(errors.New("the page did not load"), loadErr)
	case v.document.Status < http.StatusBadRequest && (v.broken != "" || v.state == nil):
		return errors.New(strings.TrimSuffix("the page did not load whole: "+v.broken, ": "))
	case v.state != nil:
		read.Landed, read.Body = v.state.URL, v.state.DOM
	}
	read.Status, read.Header = v.document.Status, slices.Clone(v.document.Header)
	return nil
}
