package draft_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"testing"

	"onlooker/internal/evidence"
	"onlooker/internal/testkit/scripted"
)

// play is one run of an application, which differs from the others in its ids, tokens and times.
type play struct {
	*scripted.Run
	round int
	fault string // the kind of spoiling that really happens in it, if any
}

func perform(t *testing.T, app func(play), policyText string, round int, fault string) *scripted.Run {
	t.Helper()
	p := play{scripted.Start(t, policyText), round, fault}
	app(p)
	switch fault {
	case "stray":
		p.Send("POST /admin/purge", scripted.Call{})
	case "exception":
		p.Log("error", "Uncaught TypeError: x is undefined")
	}
	if p.Policy != nil {
		p.ReadBack()
	}
	return p.Run
}

func (p play) random(purpose string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, purpose, p.round)))[:24]
}

func (p play) secret() string { return evidence.NewTag([]byte(p.random("secret")[:8]), false) }
func (p play) now() string    { return fmt.Sprintf("2026-01-0%dT12:00:00Z", p.round) }

func (p play) enter(value string) {
	p.Add(evidence.Record{Action: &evidence.Action{Kind: evidence.ActionType, Tab: scripted.Tab, Value: value}})
}

func (p play) click(target string) {
	p.Add(evidence.Record{Action: &evidence.Action{Kind: evidence.ActionClick, Tab: scripted.Tab, Target: target}})
}

// get is a GET by the page, whose answer a readback will get too.
func (p play) get(target, body string) {
	p.Send("GET "+target, scripted.Call{Reply: scripted.Reply{Body: body}})
	p.Serve(target, scripted.Reply{Body: body})
}

// commit sends the write that carries the task, as the fault has it.
func (p play) commit(line, body string, reply scripted.Reply) {
	if p.fault == "server-error" {
		reply = scripted.Reply{Status: http.StatusInternalServerError}
	}
	for range cmp.Or(map[string]int{"dropped": -1, "repeated": 2}[p.fault], 1) {
		p.Send(line, scripted.Call{Body: body, Reply: reply})
	}
}

func (p play) unless(fault, right, wrong string) string {
	if p.fault == fault {
		return wrong
	}
	return right
}

func page(content string) string {
	return "<html><title>Desk</title><body>" + content + "</body></html>"
}

func redirect(to string) scripted.Reply {
	return scripted.Reply{Status: http.StatusSeeOther, Header: []string{"Location: " + to}}
}

func formApp(p play) {
	p.Visit(scripted.Tab, "/", page("Sign in"))
	p.enter("ada")
	p.click("Sign in")
	p.Send("POST /enter", scripted.Call{Body: "user=ada&password=" + p.secret(), Reply: redirect("/tickets/new")})
	p.Visit(scripted.Tab, "/tickets/new", page(`<input name="form_id" value="`+p.random("form")+`"><select><option>high</option></select>`))
	p.enter("Printer is jammed")
	p.click("Create")
	ticket := fmt.Sprint("/tickets/", 40+p.round)
	p.commit("POST /tickets", fmt.Sprintf("csrf=%s&form_id=%s&title=Printer+is+jammed&priority=%s&opened=%s",
		p.random("csrf")[:8], p.random("form"), p.unless("wrong-value", "high", "low"), p.now()), redirect(ticket))
	p.get(ticket, page(p.unless("stale", "<h1>Printer is jammed</h1>", "<h1>Untitled</h1>")))
	p.Send("POST /whereabouts", scripted.Call{Body: "user=ada"})
}

func flashApp(p play) {
	p.Visit(scripted.Tab, "/", page("Contact us"))
	p.enter("Please call back")
	p.click("Send")
	p.commit("POST /messages", "text=Please+call+back", redirect("/"))
	p.Visit(scripted.Tab, "/", page(`<div class="flash"><b>Sent:</b> Please call back</div>`))
	p.Serve("/", scripted.Reply{Body: page("Contact us")})
}

func jsonApp(p play) {
	p.Visit(scripted.Tab, "/", page(""))
	p.Send("POST /api/login", scripted.Call{Body: `{"password":"` + p.secret() + `"}`, Reply: scripted.JSON(`{"token":"` + p.secret() + `"}`)})
	p.Send("GET /api/flags", scripted.Call{Reply: scripted.Reply{Status: http.StatusNotFound}})
	p.Log("error", fmt.Sprint("The widget could not be loaded after ", 1000*p.round, " ms"))
	p.enter("Buy milk")
	p.click("Add")
	id := p.random("todo")
	p.commit("POST /api/v1/todos", fmt.Sprintf(`{"title":"Buy milk","tags":["home","%s"],"requestId":"%s","createdAt":"%s"}`, p.unless("wrong-value", "food", "work"), p.random("request"), p.now()),
		scripted.Reply{Status: http.StatusCreated, Body: `{"id":"` + id + `"}`})
	p.click("Done")
	p.Send("PATCH /api/v1/todos/"+p.unless("wrong-record", id, "other"), scripted.Call{Body: `{"done":true}`})
	p.get("/api/v1/todos/"+id, fmt.Sprintf(`{"id":"%s","title":"%s","done":true,"saved":"%s"}`, id, p.unless("stale", "Buy milk", ""), p.now()))
}

// editApp sets a status that another order has already, while it polls a different number of times.
func editApp(p play) {
	poll := func(n int) {
		p.Send(fmt.Sprint("POST /api/inbox/", 7000*p.round), scripted.Call{Body: fmt.Sprintf(`{"seq":%d}`, n)})
	}
	p.Visit(scripted.Tab, "/", page(""))
	p.get("/api/orders", `[{"id":17,"status":"Draft"},{"id":18,"shelf":"default","status":"Ready"}]`)
	poll(0)
	p.click("Mark ready")
	p.commit("POST /api/orders/"+p.unless("wrong-record", "17", "18"), `{"shelf":"default","status":"Ready"}`, scripted.Reply{})
	for n := range p.round {
		poll(n + 1)
	}
	p.get("/api/orders", fmt.Sprintf(`[{"id":18,"status":"Ready"},{"id":17,"shelf":"default","status":"%s","label":"edit %d"}]`, p.unless("stale", "Ready", "Draft"), p.round))
}

func graphQLApp(p play) {
	p.Visit(scripted.Tab, "/", page(""))
	for range p.round {
		p.Send("POST /graphql", scripted.Call{Body: `{"query":"query { notes { id } }"}`, Reply: scripted.JSON(`{"data":{"notes":[]}}`)})
		p.Send("POST /graphql", scripted.Call{Body: `{"query":"mutation { touch }"}`})
	}
	p.enter("Call Grace")
	p.click("Add")
	p.commit("POST /graphql", `{"query":"mutation($t: String!) { `+p.unless("wrong-value", "addNote", "addTag")+`(text: $t) { id } }","variables":{"t":"Call Grace"}}`,
		scripted.JSON(p.unless("refused", `{"data":{"addNote":{"id":"`+p.random("note")+`"}}}`, `{"errors":[{"message":"no"}]}`)))
}

func deletingApp(p play) {
	p.Visit(scripted.Tab, "/", page(""))
	p.get("/api/files", `{"items":[{"id":7},{"id":8}]}`)
	p.click("Delete")
	p.commit("DELETE /api/files/"+p.unless("wrong-record", "7", "8"), "", scripted.Reply{Status: http.StatusNoContent})
	p.get("/api/files", p.unless("stale", `{"items":[{"id":8}]}`, `{"items":[{"id":7},{"id":8}]}`))
}

func deletingFormApp(p play) {
	const seven, eight = `<form action="/files/7/delete"></form>`, `<form action="/files/8/delete"></form>`
	p.Visit(scripted.Tab, "/files", page(seven+eight))
	p.click("Delete")
	p.commit("POST /files/"+p.unless("wrong-record", "7", "8")+"/delete", "csrf="+p.secret(), redirect("/files"))
	p.get("/files", page(p.unless("stale", eight, seven+eight)))
}

func autosavingApp(p play) {
	const text = "Minutes of the meeting"
	p.Visit(scripted.Tab, "/", page(""))
	p.get("/api/docs/5", fmt.Sprintf(`{"text":"","rev":%d}`, p.round))
	p.enter(text)
	for n := 1; n < p.round; n++ {
		p.Send("PUT /api/docs/5", scripted.Call{Body: `{"text":"` + text[:4*n] + `"}`})
	}
	p.commit("PUT /api/docs/"+p.unless("wrong-record", "5", "6"), fmt.Sprintf(`{"text":"%s","rev":%d}`, text, p.round), scripted.Reply{})
	p.get("/api/docs/5", fmt.Sprintf(`{"text":"%s","rev":%d}`, p.unless("stale", text, ""), p.round+1))
}

// editorApp records no typing, makes its own ids, and has its records in a script of its page.
func editorApp(p play) {
	id := p.random("card")
	p.Visit(scripted.Tab, "/", page(`<script>[{"shelf":"default"}]</script>`))
	p.get("/cards.json", `[]`)
	p.click("Save")
	p.commit("PUT /cards/"+id, `{"id":"`+id+`","shelf":"default","text":"Water the ferns"}`, scripted.Reply{})
	p.get("/", page(`<script>[{"shelf":"default","text":"`+p.unless("stale", "Water the ferns", "")+`"}]</script>`))
	p.get("/cards/"+id, `{"text":"Water the ferns"}`)
	p.get("/cards.json", `[{"id":"`+id+`","shelf":"default"}]`)
}

func readingApp(p play) {
	p.Visit(scripted.Tab, "/", page(""))
	p.click("Prices")
	p.Visit(scripted.Tab, p.unless("wrong-record", "/prices", "/about"), page("12"))
}
