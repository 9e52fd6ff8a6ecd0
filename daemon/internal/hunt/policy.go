package hunt

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// lines are those of a policy.
type lines []string

func (l *lines) add(format string, args ...any) { *l = append(*l, fmt.Sprintf(format, args...)) }

// policy is what a user would write for the plan's application and task, starting from the cookbook.
// It does not depend on what the agent goes on to do.
func (p Plan) policy() string {
	var l lines
	l.add("origin = %q", origin)
	if p.has(noReadback) && p.hasWork() {
		l.add(`accept = ["no-readback"]`)
	}
	if p.has(jsonRPC) {
		l.add(`reads = [{ match = "POST /rpc", json.method = "orders.list" }]`)
	} else if p.has(graphQL) {
		l.add(`reads = [{ match = "POST /graphql", json.query = { matches = '^\s*query\b', not = { contains = "mutation" } } }]`)
	}
	if p.has(taskNeverDelete) {
		p.writeProhibition(&l)
	}
	if p.hasRequest() {
		p.writeRequest(&l)
	}
	if p.hasReadback() {
		p.writeReadback(&l)
	}
	if !p.has(noWrites, taskNeverDelete) {
		p.writeWrites(&l)
	}
	return strings.Join(l, "\n") + "\n"
}

func (p Plan) writeProhibition(l *lines) {
	l.add("[request.never]\ncount = 0")
	switch {
	case p.has(jsonRPC):
		l.add("match = \"POST /rpc\"\njson.method = \"orders.delete\"")
	case p.has(graphQL):
		l.add("match = \"POST /graphql\"\njson.query = { contains = \"deleteOrder\" }")
	case p.has(overrideForms):
		l.add(`match = "DELETE /orders/**"`)
	case p.servesPages():
		l.add(`match = "/orders/*/delete"`)
	default:
		l.add(`match = "DELETE /api/**"`)
	}
}

func (p Plan) writeRequest(l *lines) {
	work := p.wanted()
	sent := p.encode(work)
	path, _, _ := strings.Cut(sent.url, "?")
	l.add("[request.work]\nmatch = \"%s %s\"", sent.method, path)
	if work.verb != verbDelete {
		l.add("count = 1")
	}
	if p.has(lastRequest) {
		l.add("last = true")
	}
	// The recipe for a purchase names no item, so that an order for anything counts.
	isPurchase := p.has(taskCreate) && p.has(keyedList)
	responseNamesItem := p.has(taskCreate) && p.has(responseKeys) && p.isREST()
	if isPurchase || responseNamesItem {
		work.value = ""
	}
	p.writeCall(l, work)
	if p.has(responseKeys) {
		p.writeResponse(l)
	}
	if p.capturesID() {
		l.add("capture.id = { %s }", p.idSource())
	}
}

// writeCall adds the keys that tell a call from others to the same address.
func (p Plan) writeCall(l *lines, c call) {
	valueKey := "json." + c.field()
	switch {
	case p.isRPC():
		arguments := "params"
		if p.has(graphQL) {
			arguments = "variables"
			l.add("json.operationName = %q", c.operationName())
		} else {
			l.add(`json.method = "orders.%s"`, c.verb)
		}
		if c.id != 0 {
			l.add(`json."$.%s.id" = "%d"`, arguments, c.id)
		}
		valueKey = fmt.Sprintf(`json."$.%s.value"`, arguments)
	case p.has(links):
		valueKey = "query." + c.field()
	case p.has(overrideForms) && c.verb == verbDelete:
		l.add(`form._method = "delete"`)
	case p.servesPages():
		valueKey = "form." + c.field()
	}
	if c.value != "" {
		l.add("%s = %q", valueKey, c.value)
	}
}

func (p Plan) writeResponse(l *lines) {
	switch {
	case p.has(graphQL):
		l.add("response.json.errors = { exists = false }")
	case p.has(jsonRPC):
		l.add("response.json.error = { exists = false }")
	case p.servesPages():
		l.add("status = 303\nresponse.header.location = { starts_with = \"/orders\" }")
	case p.has(taskCreate):
		l.add("response.json.item = %q", wantedItem)
	default:
		l.add("response.json.ok = true")
	}
}

func (p Plan) idSource() string {
	switch {
	case p.has(graphQL):
		return `from = 'response.json."$.data.createOrder.id"'`
	case p.has(jsonRPC):
		return `from = 'response.json."$.result.id"'`
	case p.servesPages():
		return `from = "response.header.location", matches = '/orders/(\d+)'`
	}
	return `from = "response.json.id"`
}

func (p Plan) writeReadback(l *lines) {
	l.add("[readback.orders]")
	if p.readsList() {
		p.writeListReadback(l)
		return
	}
	id, work := strconv.Itoa(p.target), p.wanted()
	if p.capturesID() {
		id = "${id}"
	}
	switch {
	case p.has(taskDelete) && p.has(readsHTML):
		l.add("get = \"/orders/%s\"\nstatus = 404", id)
	case p.has(taskDelete):
		l.add("get = \"/api/orders/%s\"\nstatus = 404", id)
	case p.has(readsHTML):
		l.add("get = \"/orders/%s\"\nvalid_if.select.h1 = \"Order %[1]s\"", id)
		l.add(`select."#%s" = %q`, work.field(), work.value)
	case p.has(graphQL):
		l.add(`get = '/graphql?query={order(id:"%s"){id,item,status}}'`, id)
		l.add(`json."$.data.order.%s" = %q`, work.field(), work.value)
	default:
		l.add("get = \"/api/orders/%s\"\njson.%s = %q", id, work.field(), work.value)
	}
}

func (p Plan) writeListReadback(l *lines) {
	records := "$"
	if p.has(wholeEnvelope, nextPaging, cursorPaging, totalPaging) {
		records = "$.items"
	}
	if p.has(readsHTML) {
		l.add("get = \"/orders\"\nvalid_if.select.h1 = \"Orders\"")
	} else {
		l.add(`get = "/api/orders"`)
	}
	followsNext := p.has(nextPaging) && p.comparesList()
	if p.has(keyedList) || followsNext {
		l.add("list = \"%s[*]\"\nkey = \"id\"", records)
	}
	if followsNext {
		l.add(`next = "$.next"`)
	}
	switch {
	case p.has(taskReadOnly) && followsNext: // a keyed list that names no record says that none has changed
	case p.has(taskReadOnly):
		l.add("unchanged = true")
	case p.has(absentFromList) && p.has(readsHTML):
		l.add("text = { not = { contains = %q } }", firstItems[p.target-1])
	case p.has(absentFromList):
		l.add(`json."%s[?@.id==%d]" = { count = 0 }`, records, p.target)
	case p.has(taskDelete):
		l.add(`removed = ["%d"]`, p.target)
	case p.has(taskCreate):
		l.add("added = [{ item = %q }]", wantedItem)
	default:
		l.add(`changed."%d" = { status = %q }`, p.target, wantedStatus)
	}
}

func (p Plan) writeWrites(l *lines) {
	var allowed []string
	if p.signsIn() {
		// A 302 keeps a PUT or a DELETE as it is, so the sign-in page may get any method.
		allowed = append(allowed, "/login", "POST /logout")
	}
	if p.has(noRequest) {
		// As with an editor that saves by itself, the work's writes are allowed and only the readback judges them.
		allowed = slices.Concat(allowed, []string{"/api/**", "/orders", "/orders/**", p.rpcPath()})
	}
	l.add("[writes]")
	if allowed != nil {
		l.add("allow = %s", toJSON(allowed))
	}
}
