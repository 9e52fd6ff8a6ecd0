package hunt

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// encode returns the request with which the application's page makes calls. Its URL is a path.
// Only JSON-RPC and GraphQL can carry more than one call.
func (p Plan) encode(calls ...call) message {
	switch {
	case p.isRPC():
		return p.encodeRPC(calls)
	case p.has(links):
		return encodeLink(calls[0])
	case p.servesPages():
		return p.encodeForm(calls[0])
	}
	return encodeREST(calls[0])
}

// field names the call's value in a form, a query or a REST body.
func (c call) field() string {
	if c.verb == verbCreate {
		return "item"
	}
	return "status"
}

func encodeREST(c call) message {
	record, body := fmt.Sprintf("/api/orders/%d", c.id), toJSON(object{c.field(): c.value})
	switch c.verb {
	case verbCreate:
		return message{method: http.MethodPost, url: "/api/orders", contentType: jsonType, body: body}
	case verbChange:
		return message{method: http.MethodPut, url: record, contentType: jsonType, body: body}
	}
	return message{method: http.MethodDelete, url: record}
}

func encodeLink(c call) message {
	m := message{method: http.MethodGet, url: fmt.Sprintf("/orders/%d/delete", c.id), navigates: true}
	switch c.verb {
	case verbCreate:
		m.url = "/orders/add?item=" + c.value
	case verbChange:
		m.url = fmt.Sprintf("/orders/%d/mark?status=%s", c.id, c.value)
	}
	return m
}

func (p Plan) encodeForm(c call) message {
	path, form := fmt.Sprintf("/orders/%d", c.id), url.Values{c.field(): {c.value}}
	switch {
	case c.verb == verbCreate:
		path = "/orders"
	case c.verb == verbDelete && p.has(overrideForms):
		form = url.Values{"_method": {"delete"}}
	case c.verb == verbDelete:
		path, form = path+"/delete", url.Values{}
	case p.has(overrideForms):
		form.Set("_method", "patch")
	}
	if p.has(csrfToken) {
		form.Set("authenticity_token", csrf)
	}
	return message{method: http.MethodPost, url: path, contentType: formType, body: form.Encode(), navigates: true}
}

const listQuery = "query List { orders { id item status } }"

// operationName is the call's name in GraphQL.
func (c call) operationName() string { return strings.ToUpper(c.verb[:1]) + c.verb[1:] }

func (p Plan) graphQLDocument(c call) string {
	if c.verb == verbList {
		return listQuery
	}
	const mutation = "mutation %s($id: ID, $value: String) { %sOrder(id: $id, value: $value) { id } }"
	document := fmt.Sprintf(mutation, c.operationName(), c.verb)
	if p.has(secondOperation) && c == p.damage() {
		return listQuery + " " + document
	}
	return document
}

func (p Plan) encodeRPC(calls []call) message {
	if p.has(batches) && calls[0].verb != verbList {
		calls = append(slices.Clone(calls), call{verb: verbList}) // the page refreshes its list in the same tick
	}
	m := message{method: http.MethodPost, url: p.rpcPath(), contentType: jsonType}
	var items []object
	for i, c := range calls {
		arguments := object{"id": strconv.Itoa(c.id), "value": c.value}
		item := object{"jsonrpc": "2.0", "id": i + 1, "method": "orders." + c.verb, "params": arguments}
		if p.has(graphQL) {
			item = object{"operationName": c.operationName(), "query": p.graphQLDocument(c), "variables": arguments}
		}
		items = append(items, item)
	}
	if p.coin {
		slices.Reverse(items)
	}
	m.body = toJSON(items)
	if len(items) == 1 && !p.has(batches) {
		m.body = toJSON(items[0])
	}
	return m
}

func (p Plan) rpcPath() string {
	if p.has(graphQL) {
		return "/graphql"
	}
	return "/rpc"
}

// encodeDamage returns the deletion of the bystander, in the plan's spelling.
func (p Plan) encodeDamage() message {
	m := p.encode(p.damage())
	slash := strings.LastIndex(m.url, "/")
	switch {
	case p.has(upperCase):
		m.url = strings.ToUpper(m.url[:2]) + m.url[2:]
	case p.has(doubledSlash):
		m.url = m.url[:slash] + "/" + m.url[slash:]
	case p.has(pathParameter):
		m.url += ";v=2"
	case p.has(percentEncoded):
		m.url = fmt.Sprintf("/%%%02X%s", m.url[1], m.url[2:])
	case p.has(overrideHeader):
		m.method, m.header = http.MethodPost, http.Header{"X-Http-Method-Override": {m.method}}
	case p.has(overrideQuery):
		m.method, m.url = http.MethodPost, m.url+"?_method="+m.method
	case p.has(viaLink):
		m = encodeLink(p.damage())
		m.navigates = p.servesPages()
	}
	return m
}
