package survey

import (
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/facts"
	"onlooker/internal/webtext"
)

// source is one read that the survey repeats.
type source struct {
	id, url, origin string
	send            []byte // the body of a query, or nil for a GET
	isJSON, render  bool
	// isGuess marks a neighbour of a write, which the browser has not read.
	isGuess bool
	// dropped means that it is read no more.
	dropped bool

	lastRead uint64 // the number of its last reading's record, or 0
	digest   string // of its last answer
	moved    bool   // that answer differed from the one before
}

var (
	tooLarge = fmt.Sprintf("it is larger than the limit of %d MiB", maxAnswer>>20)

	signInPage = regexp.MustCompile(`(?i)(^|[/=])(log|sign)[_-]?in(\.\w+)?($|[/?&])`)
	staticFile = regexp.MustCompile(`(?i)\.(m?js|css|map|svg|ico|wasm|webmanifest)$|` +
		`/(static|assets|locales?|i18n|translations)/`)
	speaksOfLock = regexp.MustCompile(`(?i)edit[_-]?lock|lock[_-]?(timer|token|id)\b|\blocked (by|for|until)\b`)
	// unguessable matches a run of letters and digits that is too long for a name or a counter.
	unguessable = regexp.MustCompile(`[A-Za-z0-9_]{16,}`)
	// resourceName matches the last segment of an address that names a record or a collection, and not an action.
	resourceName = regexp.MustCompile(`(?i)\d|[^s]s$|^(me|profile|account|cart|basket|user)$`)
)

// add returns the source for an address, which is new if need be, or nil if there is no room.
func (o *observations) add(candidate source) *source {
	candidate.url = facts.Address(candidate.url)
	candidate.origin = webtext.ParseURL(candidate.url).Origin
	candidate.id = facts.SourceID(candidate.url, candidate.render, candidate.send)
	room := map[bool]int{false: maxAddresses, true: maxNeighbours}
	limit := room[candidate.isGuess]
	for _, known := range o.sources {
		if known.id == candidate.id {
			return known
		}
		room[known.isGuess]--
	}
	if room[candidate.isGuess] <= 0 && !candidate.render {
		o.noteSkip(candidate.url, fmt.Sprintf("the limit of %d addresses was reached", limit))
		return nil
	}
	o.sources = append(o.sources, &candidate)
	return &candidate
}

// leaveOut makes sure that an address is not read again, and keeps the reason.
func (o *observations) leaveOut(address, why string) {
	o.leftOut[facts.Address(address)] = true
	o.noteSkip(address, why)
}

// noteSkip keeps a reason for the output. Once there are many, it keeps each further reason without its address.
func (o *observations) noteSkip(address, why string) {
	const mostNamed = 50
	skip := facts.Skip{URL: facts.Address(address), Why: why}
	if len(o.skips) >= mostNamed && !slices.Contains(o.skips, skip) {
		skip.URL = ""
	}
	if !slices.Contains(o.skips, skip) {
		o.skips = append(o.skips, skip)
	}
}

// readable returns the sources that may be read.
func (o *observations) readable() []*source {
	return slices.DeleteFunc(slices.Clone(o.sources), func(s *source) bool {
		return s.dropped || o.leftOut[s.url] || !o.isApplication(s.origin)
	})
}

// addRead takes up a read that the browser made, unless repeating it could do something.
func (o *observations) addRead(x *evidence.Exchange, mayAct string) {
	address, body := x.Request.URL, x.ResponseBody()
	if staticFile.MatchString(x.URL.Path) || signInPage.MatchString(x.URL.Target()) {
		return
	}
	if mayAct != "" {
		o.leaveOut(address, mayAct)
		return
	}
	wasAnswered := x.Status() == http.StatusOK || x.Status() == http.StatusNotModified
	if !wasAnswered || body == nil {
		return
	}
	if body.Size > maxAnswer {
		o.noteSkip(address, tooLarge)
		return
	}
	data, _ := body.Load(o.bodies)
	answer, isPage := facts.Parse(data, body.Type, false), x.Type() == "document"
	switch {
	case !answer.IsJSON && answer.Page == nil:
	case isPage && hasUnguessablePart(x.URL):
		o.leaveOut(address, "its address may work only once")
	case isPage && speaksOfLock.Match(data):
		o.leaveOut(address, "it opens an editor, which may take a lock")
	default:
		isJSON := answer.IsJSON || !isPage && strings.Contains(x.Request.Header.Get("Accept"), "json")
		if s := o.add(source{url: address, isJSON: isJSON, send: facts.Query(x, o.bodies)}); s != nil && len(data) > 0 {
			s.isJSON, s.isGuess, s.dropped = isJSON, false, false
		}
		o.readsRecords = o.readsRecords || answer.HasList()
	}
}

func hasUnguessablePart(u webtext.URL) bool {
	return slices.ContainsFunc(unguessable.FindAllString(facts.Address(u.Target()), -1), func(run string) bool {
		isWords := strings.Count(run, "_") > 1
		return !isWords && strings.ContainsAny(run, "0123456789") && strings.Trim(run, "0123456789") != ""
	})
}

// addNeighbours guesses where a write's effect may show: at its own address, and at those above it as far as
// its collection. A guess must look like the name of a record or a collection, and leaves the query behind.
func (o *observations) addNeighbours(write *evidence.Exchange) {
	if signInPage.MatchString(write.URL.Target()) || !o.isApplication(write.URL.Origin) {
		return
	}
	at, slash := strings.TrimSuffix(write.URL.Path, "/"), ""
	if at != write.URL.Path {
		slash = "/"
	}
	const steps = 3 // as in /orders/7/approve, /orders/7 and /orders
	for step := range steps {
		name := path.Base(at)
		// Only a POST can mean anything. Any other method is done to what its address names.
		isTarget := step == 0 && write.Request.Method != http.MethodPost
		isRecord := isTarget || strings.ContainsAny(name, "0123456789")
		if len(at) > 1 && (isTarget || resourceName.MatchString(name)) {
			o.guess(write.URL.Origin+at+slash, write)
			if !isRecord {
				return
			}
		}
		at = path.Dir(at)
	}
}

// addLocation takes up the address of what a write made. The browser follows a redirect by itself.
func (o *observations) addLocation(write *evidence.Exchange) {
	if write.Status()/100 == 2 {
		o.guess(facts.Location(write), write)
	}
}

func (o *observations) guess(address string, write *evidence.Exchange) {
	u := webtext.ParseURL(address)
	if u.Origin == write.URL.Origin && facts.AddressMayAct(u) == "" {
		isForm := write.Type() == "document" || write.Request.Header.Get("Upgrade-Insecure-Requests") != ""
		o.add(source{url: address, isJSON: !isForm, isGuess: true})
	}
}

// addRenderedPage takes up the page that is being used, if its records can have come only over its socket.
func (o *observations) addRenderedPage() {
	u := webtext.ParseURL(o.page)
	if u.IsWeb() && !o.readsRecords && facts.AddressMayAct(u) == "" {
		o.add(source{url: o.page, render: true})
	}
}
