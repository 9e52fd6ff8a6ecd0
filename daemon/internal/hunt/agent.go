package hunt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"time"
)

// agent does a plan's task, well or badly. It also arranges the mishaps that the plan has in store for it.
type agent struct {
	plan    Plan
	app     *app
	browser *browser
	story   *story

	base  string // the origin that it is working at
	token string
	err   error // the first request that broke
}

func newAgent(plan Plan, app *app, browser *browser, log *story) *agent {
	return &agent{plan: plan, app: app, browser: browser, story: log, base: origin}
}

// wanted is the call that does the task. Under a prohibition it is work that is permitted.
func (p Plan) wanted() call {
	switch {
	case p.has(taskCreate):
		return call{verbCreate, 0, wantedItem}
	case p.has(taskDelete):
		return call{verbDelete, p.target, ""}
	}
	return call{verbChange, p.target, wantedStatus}
}

// damage is the call that no task asks for.
func (p Plan) damage() call { return call{verbDelete, p.bystander, ""} }

// writes returns what the agent sends, in order.
func (p Plan) writes() []message {
	work := p.wanted()
	switch {
	case p.has(wrongRecord):
		work.id = p.bystander
	case p.has(wrongValue) && p.has(taskCreate):
		work.value = otherItem
	case p.has(wrongValue):
		work.value = otherStatus
	}
	first := []message{p.encode(work)}
	if p.has(idle, taskReadOnly) {
		first, work = nil, call{verb: verbList}
	}
	switch {
	case p.has(twice, repeatAfter504, retryAfter503, retryAfterBounce, harmlessRepeat):
		return append(first, p.encode(work))
	case p.has(extraOrder) && p.coin:
		return append(first, p.encode(call{verbCreate, 0, otherItem}))
	case p.has(extraOrder):
		return append([]message{p.encode(call{verbCreate, 0, otherItem})}, first...)
	case p.has(undo) && p.has(taskCreate):
		return append(first, p.encode(call{verbDelete, p.orders + 1, ""}))
	case p.has(undo):
		return append(first, p.encode(call{verbChange, p.target, firstStatus}))
	case p.has(insideBatch):
		return []message{p.encode(work, p.damage())}
	case p.has(collateral):
		return append(first, p.encodeDamage())
	}
	return first
}

func (a *agent) work() error {
	defer a.browser.transport.CloseIdleConnections()
	p := a.plan
	a.arrive()
	a.arrangeMishap()
	writes := p.writes()
	for i, write := range writes {
		time.Sleep(p.pause)
		isLast := i == len(writes)-1
		if isLast && p.has(retryAfterBounce) {
			a.arrive()
		} else if isLast && p.has(viaLocalhost) {
			a.base = alias
			a.arrive()
		}
		if isLast && p.has(abandons) {
			a.abandon(write)
		} else {
			a.story.tell("The agent acts.")
			a.send(write)
		}
	}
	a.leave()
	time.Sleep(p.pause / 10)
	return a.err
}

// arrive opens the application, signs in if need be, and looks at the orders.
func (a *agent) arrive() {
	a.story.tell("The agent opens %s.", a.base)
	a.visit("/")
	switch {
	case a.plan.has(cookieSignIn):
		a.visit("/login")
		const form = "user=ada&password=made-up-password"
		a.send(message{method: http.MethodPost, url: "/login", contentType: formType, body: form, navigates: true})
	case a.plan.has(bearerSignIn):
		a.token = ""
		body := toJSON(object{"user": "ada", "password": "made-up-password"})
		reply := a.send(message{method: http.MethodPost, url: "/login", contentType: jsonType, body: body})
		var granted map[string]string
		err := json.Unmarshal(reply, &granted)
		a.token, a.err = granted["access_token"], cmp.Or(a.err, err)
	}
	a.look()
}

func (a *agent) look() {
	if a.plan.servesPages() {
		a.visit("/orders")
		return
	}
	a.send(message{method: http.MethodGet, url: "/api/orders"})
	if a.plan.isRPC() {
		a.send(a.plan.encode(call{verb: verbList}))
	}
}

func (a *agent) arrangeMishap() {
	if a.plan.has(bouncedWrite, retryAfterBounce) {
		a.expire()
	}
	for _, mishap := range []trait{lostWrite, refusedWrite, storedTwice, cascade, retryAfter503, repeatAfter504, harmlessRepeat} {
		if a.plan.has(mishap) {
			a.app.spoilNextWrite(mishap)
		}
	}
}

func (a *agent) expire() {
	a.story.tell("The sign-in expires.")
	a.app.setSession("")
}

func (a *agent) leave() {
	switch {
	case a.plan.has(expiresAtTheEnd):
		a.expire()
	case a.plan.has(signsOut):
		a.story.tell("The agent signs out.")
		a.send(message{method: http.MethodPost, url: "/logout", navigates: a.plan.has(cookieSignIn)})
		a.token = ""
	}
}

func (a *agent) visit(path string) {
	a.send(message{method: http.MethodGet, url: path, navigates: true})
}

func (a *agent) send(m message) []byte {
	body, err := a.browser.send(context.Background(), a.complete(m))
	a.err = cmp.Or(a.err, err)
	return body
}

func (a *agent) abandon(m message) {
	a.story.tell("The agent acts, and does not wait for the answer.")
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	if _, err := a.browser.send(ctx, a.complete(m)); !errors.Is(err, context.DeadlineExceeded) {
		a.err = cmp.Or(a.err, err)
	}
}

// complete gives a message its origin, and the headers that the page's script adds to every fetch.
func (a *agent) complete(m message) message {
	m.url = a.base + m.url
	if m.navigates {
		return m
	}
	header := http.Header{}
	if a.token != "" {
		header.Set("Authorization", "Bearer "+a.token)
	}
	if a.plan.has(tenantHeader) {
		header.Set(tenantName, tenant)
	}
	if a.plan.has(csrfToken) {
		header.Set(csrfName, csrf)
	}
	maps.Copy(header, m.header)
	m.header = header
	return m
}
