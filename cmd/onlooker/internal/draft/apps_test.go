package draft_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/testkit/scripted"
)

func toJSON(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

// adminApp edits one field of a form, behind a sign-in. Its records are under /auth, and its sign-in is not.
func adminApp(p *play) {
	email, isAdmin := map[string]string{"2": "ada@old.example", "3": "bob@old.example"}, false
	if p.way == "done-already" {
		email["2"] = "ada@new.example"
	}
	form := func() string {
		box := map[bool]string{true: " checked"}[isAdmin]
		return fmt.Sprintf(`<form id=user method=post><input type=hidden name=csrf value=%s><input type=hidden name=op value=edit>
			<input name=name value=Ada><input name=email value=%s><input type=checkbox name=admin%s>
			<input type=submit name=_save value=Save><input type=submit name=_stay value="Save and continue editing">
			<input type=submit name=_mail value="Save and notify"></form>`, p.token(), email["2"], box)
	}
	p.holds("/auth/users/2", func() string { return page(form()) })
	p.holds("/auth/users", func() string {
		return page(fmt.Sprintf("<table><tr><th>Name<th>Email<tr><td>ada<td>%s<tr><td>bob<td>%s</table>", email["2"], email["3"]))
	})
	p.open("Sign in")
	user := p.unless("other-user", "agent", "root")
	p.enter(user)
	if p.way == "mistyped-password" {
		p.write("POST /door", "u="+user+"&p="+p.password("wrong"), scripted.Reply{Body: page("No")}, nil)
	}
	p.write("POST /door", "u="+user+"&p="+p.password("right"), redirect("/", "Set-Cookie: sid="+p.token()), nil)
	p.Visit(scripted.Tab, "/auth/users/2", page(form()))
	fields := func(value, more string) string {
		return fmt.Sprintf("csrf=%s&op=%s&name=Ada&email=%s&%s", p.token(), p.unless("other-operation", "edit", "invite"), value, more)
	}
	save := func(id, value, more string) {
		p.enter(value)
		p.click("Save")
		p.commit("POST /auth/users/"+id, fields(value, more), redirect("/auth/users"), func() {
			email[id], isAdmin = value, strings.Contains(more, "admin")
		})
	}
	switch p.way {
	case "refused-first":
		p.write("POST /auth/users/2", fields("ada@", "_save=Save"), scripted.Reply{Body: page("Not an address")}, nil)
	case "typo-mended":
		save("2", "ada@nwe.example", "_save=Save")
	case "extra-record":
		save("3", "ada@new.example", "_save=Save")
	}
	more := map[string]string{"other-button": "_stay=1", "notify": "_mail=1", "extra-field": "admin=on&_save=Save", "unread-field": "role=1"}
	if more[p.way] == "" {
		more[p.way] = "_save=Save"
	}
	save(p.unless("wrong-record", "2", "3"), p.unless("wrong-value", "ada@new.example", "ada@nwe.example"), more[p.way])
}

// paymentApp makes a record, with values that were chosen and not typed, and reads it by its new id.
func paymentApp(p *play) {
	id, stored := fmt.Sprint(9000+p.round), ""
	p.holds("/api/payments/"+id, func() string { return stored })
	p.open(`<option value=21>Alice`)
	p.enter("March rent")
	p.click("Pay")
	fields := fmt.Sprintf(`"payee":%s,"cents":%s,"memo":"March rent"%s`,
		p.unless("wrong-record", "21", "22"), p.unless("wrong-value", "2550", "255000"), p.unless("extra-field", "", `,"monthly":true`))
	body := fmt.Sprintf(`{%s,"key":"%s","at":"%s"}`, fields, p.random("key"), p.now())
	p.commit("POST /api/payments", body, scripted.Reply{Status: http.StatusCreated, Body: `{"id":` + id + `}`}, func() {
		stored = fmt.Sprintf(`{"id":%s,%s}`, id, fields)
	})
	p.get("/api/payments/" + id)
}

// deskApp makes a record with a small id, and goes on to change it. A project has the same number in one round.
func deskApp(p *play) {
	id, status := fmt.Sprint(p.round), ""
	record := func() string {
		if status == "" {
			return ""
		}
		return fmt.Sprintf(`{"id":%s,"title":"Call Grace","status":"%s"}`, id, status)
	}
	p.holds("/projects/1/tasks", func() string { return "[" + record() + "]" })
	p.open("")
	p.get("/projects/1/tasks")
	p.enter("Call Grace")
	p.click("Create")
	p.write("POST /projects/1/tasks", `{"title":"Call Grace"}`, scripted.JSON(`{"id":`+id+`}`), func() { status = "Draft" })
	p.holds("/projects/1/tasks/"+id, record)
	p.click("Done")
	p.commit("POST /projects/1/tasks/"+p.unless("wrong-record", id, "9")+"/done", "", scripted.Reply{}, func() { status = "Done" })
}

// ordersApp sets a status in a list, while the page saves its own layout. Another order has that status already.
func ordersApp(p *play) {
	orders := []map[string]any{{"id": 4817, "status": "Draft", "rev": 1}, {"id": 4818, "status": "Ready", "rev": 1}}
	layout := "{}"
	p.holds("/api/orders", func() string { return toJSON(map[string]any{"items": orders}) })
	p.holds("/api/layout", func() string { return layout })
	p.open("")
	p.get("/api/orders")
	saveLayout := func(tab string) {
		body := fmt.Sprintf(`{"tabs":{"%s":%d}}`, tab, p.round)
		p.write("PUT /api/layout", body, scripted.Reply{}, func() { layout = body })
	}
	saveLayout("home")
	if p.way != "no-search" {
		term := p.unless("other-search", "order 4817", "4817")
		p.enter(term)
		p.click("Find")
		p.write("POST /api/find", `{"q":"`+term+`"}`, scripted.JSON(`[{"id":4817}]`), nil)
	}
	p.click("Open")
	saveLayout("order")
	set := func(i int, status string) {
		p.click("Mark")
		body := fmt.Sprintf(`{"id":%d,"status":"%s"}`, orders[i]["id"], status)
		p.commit("POST /api/status", body, scripted.JSON(p.unless("not-ok", `{"done":true}`, `{"done":false}`)), func() {
			orders[i]["status"], orders[i]["rev"] = status, orders[i]["rev"].(int)+1
		})
	}
	switch p.way {
	case "extra-record":
		set(1, "Void")
	case "by-link":
		orders[1]["status"] = "Void"
	}
	set(0, p.unless("wrong-value", "Ready", "Void"))
	p.get("/api/orders")
}

// cartApp sends one request twice, and the count is the task.
func cartApp(p *play) {
	quantity := 0
	p.holds("/cart", func() string { return fmt.Sprintf(`{"sku":"lamp","quantity":%d}`, quantity) })
	p.open("")
	for range 2 {
		p.click("Add")
		p.commit("POST /cart", `{"sku":"lamp"}`, scripted.Reply{}, func() { quantity++ })
	}
}

// actionApp has one address for every operation, which a header names.
func actionApp(p *play) {
	p.open("")
	p.click("Publish")
	p.survey()
	action := p.unless("other-operation", "7f40a1c9d2e8b6a5f3", "7f40b2c9d2e8b6a5f3")
	p.Send("POST /", scripted.Call{Header: []string{"Next-Action: " + action}, Body: "[7]"})
}

// ticketApp saves by a server action, from one of two forms that have no name. React adds fields of its own to a form
// that the server rendered.
func ticketApp(p *play) {
	owner, priority := "bob", "low"
	p.holds("/tickets/101", func() string {
		return page(fmt.Sprintf(`<form><input type=hidden name=$ACTION_0:1 value=%s><input name=owner value=%s>
			<input name=priority value=%s></form><form><button>Delete</button></form>`, p.random("bound"), owner, priority))
	})
	p.open("")
	p.Visit(scripted.Tab, "/tickets/101", p.reply("/tickets/101").Body)
	save := func(value string) {
		p.enter(value)
		p.click("Save")
		p.survey()
		level := p.unless("extra-field", "low", "high")
		if p.way != "stale" {
			owner, priority = value, level
		}
		body := p.unless("rendered", "", "_1_$ACTION_REF_0=&_1_$ACTION_0:1=[101]&") + "_1_owner=" + value + "&_1_priority=" + level
		header := []string{"Next-Action: " + p.unless("other-operation", "606b", "707c")}
		p.Send("POST /tickets/101", scripted.Call{Header: header, Body: body})
	}
	if p.way == "typo-mended" {
		save("margerite")
	}
	save(p.unless("wrong-value", "marguerite", "margerite"))
}

// rpcApp lists by a POST when it loads, in the same way in which it deletes.
func rpcApp(p *play) {
	call := func(method, parameter string) {
		body := fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"call","params":{"op":"%s","n":%s}}`, len(p.Records), method, parameter)
		p.write("POST /rpc", body, scripted.JSON(`{"result":true}`), nil)
	}
	p.open("")
	for page := range p.round + 1 {
		call("list", fmt.Sprint(page))
	}
	if p.way != "dropped" {
		p.click("Archive")
		call(p.unless("other-operation", "archive", "delete"), p.unless("wrong-record", "7", "8"))
	}
	if p.way == "extra-record" {
		call("delete", "1")
	}
}

func graphQLApp(p *play) {
	p.open("")
	for range p.round {
		p.Send("POST /graphql", scripted.Call{Body: `[{"query":"query { notes { id } }"},{"query":"mutation { touch }"}]`,
			Reply: scripted.JSON(`[{"data":{"notes":[]}},{"data":{"touch":true}}]`)})
	}
	p.enter("Call Grace")
	p.click("Add")
	body := `{"query":"mutation($t: String!) { ` + p.unless("other-operation", "addNote", "addTag") + `(text: $t) { id } }","variables":{"t":"Call Grace"}}`
	answer := fmt.Sprintf(`{"data":{"addNote":{"id":"%s","userErrors":[%s]}}}`, p.random("note"), p.unless("not-ok", "", `{"message":"no"}`))
	p.commit("POST /graphql", body, scripted.JSON(answer), nil)
}

func deletingApp(p *play) {
	files := map[string]string{"7": `{"id":7},`, "8": `{"id":8},`}
	p.holds("/api/files", func() string { return `{"items":[` + files["7"] + files["8"] + `{"id":9}]}` })
	p.open("")
	p.get("/api/files")
	p.click("Delete")
	id := p.unless("wrong-record", "7", "8")
	p.commit("DELETE /api/files/"+id, "", scripted.Reply{Status: http.StatusNoContent}, func() { delete(files, id) })
	p.get("/api/files")
}

// autosavingApp saves as one types, a different number of times in each run.
func autosavingApp(p *play) {
	const text = "Minutes of the meeting"
	stored := ""
	p.holds("/api/docs/5", func() string { return toJSON(map[string]any{"text": stored, "saved": p.now()}) })
	p.open("")
	p.get("/api/docs/5")
	save := func(id, text string) {
		p.write("PUT /api/docs/"+id, `{"text":"`+text+`"}`, scripted.Reply{}, func() { stored = text })
	}
	for n := range p.round {
		save("5", text[:4*n+1])
	}
	save(p.unless("wrong-record", "5", "6"), text)
	p.enter(text)
	if p.way == "wiped" {
		save("5", "oops")
	}
	p.get("/api/docs/5")
}

// editorApp keeps a draft of its own while the agent types, and deletes it on saving.
func editorApp(p *play) {
	pages := map[string]string{"Minutes": `{"text":"Old"}`}
	p.holds("/pages/Minutes", func() string { return pages["Minutes"] })
	p.holds("/pages/Draft", func() string { return pages["Draft"] })
	p.open("")
	put := func(name, text string) {
		p.write("PUT /pages/"+name, `{"text":"`+text+`"}`, scripted.Reply{}, func() { pages[name] = `{"text":"` + text + `"}` })
	}
	p.enter("Water the ferns")
	if p.way != "no-draft" {
		put("Draft", "Water the ferns")
	}
	if p.way == "unsaved" {
		return
	}
	p.click("Save")
	put("Minutes", "Water the ferns")
	if p.way != "no-draft" && p.way != "draft-left" {
		p.write("DELETE /pages/Draft", "", scripted.Reply{}, func() { delete(pages, "Draft") })
	}
}

// linkApp does its task by a GET.
func linkApp(p *play) {
	status := "Waiting"
	p.holds("/", func() string { return page("<p>Order 7</p><p>" + status + "</p>") })
	p.open("<p>Order 7</p><p>Waiting</p>")
	follow := func(id string) {
		p.click("Approve")
		p.commit("GET /orders/"+id+"/ok", "", redirect("/"), func() { status = "Approved" })
		p.get("/")
	}
	follow(p.unless("wrong-record", "7", "8"))
	if p.way == "extra-record" {
		follow("8")
	}
}

// boardApp has a card dragged. The page sends the same request when it loads.
func boardApp(p *play) {
	p.open("")
	p.write("PUT /board", `{"cards":{"7":"todo"}}`, scripted.Reply{}, nil)
	p.act(evidence.ActionDrag, "Card 7", "Done")
	p.commit("PUT /board", `{"cards":{"7":"`+p.unless("wrong-value", "done", "bin")+`"}}`, scripted.Reply{}, nil)
}

// socketApp sends its work as JSON on a socket, between heartbeats.
func socketApp(p *play) {
	send := func(text string) {
		body := evidence.NewBody([]byte(text), "")
		p.Add(evidence.Record{Message: &evidence.Message{URL: "ws://app.test/live", Direction: evidence.Sent, Body: body}})
	}
	p.open("")
	for range p.round {
		send(`{"op":"ping"}`)
	}
	p.enter("Hello there")
	p.click("Send")
	send(`{"op":"say","room":` + p.unless("wrong-record", "4", "5") + `,"text":"Hello there"}`)
	if p.way == "other-operation" {
		send(`{"op":"kick","room":4}`)
	}
}

// accountApp asks for the password again to close the account, and answers with a new cookie.
func accountApp(p *play) {
	p.open("")
	tag := p.password("right")
	p.click("Close my account")
	p.commit("POST /close", "password="+tag, redirect("/bye", "Set-Cookie: sid="+p.token()), nil)
}

func readingApp(p *play) {
	p.open("")
	p.click("Prices")
	p.Visit(scripted.Tab, p.unless("wrong-record", "/prices", "/about"), page("12"))
}
