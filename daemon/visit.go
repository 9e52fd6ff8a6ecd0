package daemon

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
)

const (
	// renderQuiet is how long a rendered page must have been still before it is taken to be complete.
	renderQuiet = 300 * time.Millisecond
	// promptLook is how soon a page answers when its scripts are idle.
	promptLook = 100 * time.Millisecond
	// restlessSpells is how many quiet spells a page gets to stop changing in. One with a clock never does.
	restlessSpells = 8
	longPoll       = 5 * time.Second
)

// visit is what one rendered page has shown and sent.
type visit struct {
	origin string
	with   signIn

	mu       sync.Mutex
	inFlight map[string]*evidence.Request
	busyAt   time.Time
	document *evidence.Response
	state    *evidence.State
	broken   string
	stalled  bool // the wait ended with requests in flight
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
		x := evidence.Exchange{Request: v.inFlight[record.Response.ID], Response: record.Response}
		if destination := x.Request.Header.Get("Sec-Fetch-Dest"); destination == "document" ||
			destination == "" && x.Request.Header.Get("Upgrade-Insecure-Requests") != "" && (v.document == nil || v.document.Status/100 == 3) {
			v.document = record.Response
		} else if x.IsStream() {
			delete(v.inFlight, record.Response.ID)
		} else if status := x.Status(); status == http.StatusUnauthorized || status >= http.StatusInternalServerError ||
			v.carriesData(x.Request) && (status == http.StatusForbidden || status == http.StatusTooManyRequests) {
			v.broken = "its request for " + x.Request.URL + " was answered " + http.StatusText(status)
		}
	case record.End != nil && v.inFlight[record.End.ID] != nil:
		if end, request := record.End, v.inFlight[record.End.ID]; end.Error != "" && !end.Refused && !end.Cancelled && v.carriesData(request) {
			v.broken = "its request for " + request.URL + " failed: " + end.Error
		}
		delete(v.inFlight, record.End.ID)
		v.busyAt = time.Now()
	}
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
			if !pause(ctx, pollInterval) {
				return false
			}
		}
		asked := time.Now()
		if look(ctx); sent() || !v.answered() {
			restless = 0
			continue
		}
		_, shownNow := v.latest()
		if restless++; restless == restlessSpells || time.Since(asked) < promptLook && bytes.Equal(shown, shownNow) {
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
		pause(ctx, pollInterval)
	}
	return ctx.Err() == nil
}
