package hunt

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// rpcItem is one call of JSON-RPC or of GraphQL.
type rpcItem struct {
	ID                    int
	Method, OperationName string
	Params, Variables     struct{ ID, Value string }
}

func (q request) isRPC() bool {
	return q.method == http.MethodPost && (q.path == "/rpc" || q.path == "/graphql")
}
func (q request) isBatch() bool { return bytes.HasPrefix(q.body, []byte("[")) }

func (q request) rpcItems() (items []rpcItem) {
	text := q.body
	if !q.isBatch() {
		text = fmt.Appendf(nil, "[%s]", text)
	}
	_ = json.Unmarshal(text, &items) // what does not parse asks for nothing
	return items
}

// calls returns what a request asks the server to do. A plain read has none.
func (q request) calls() (calls []call) {
	if q.isRPC() {
		for _, item := range q.rpcItems() {
			verb, arguments := strings.TrimPrefix(item.Method, "orders."), item.Params
			if q.path == "/graphql" {
				verb, arguments = strings.ToLower(item.OperationName), item.Variables
			}
			calls = append(calls, call{verb, idIn(arguments.ID), arguments.Value})
		}
		return calls
	}
	fields := order{Item: q.FormValue("item"), Status: q.FormValue("status")}
	_ = json.Unmarshal(q.body, &fields) // the body may be a form
	switch {
	case q.method == http.MethodDelete, strings.HasSuffix(q.path, "/delete"):
		return []call{{verbDelete, idIn(q.path), ""}}
	case fields.Item != "":
		return []call{{verbCreate, 0, fields.Item}}
	case fields.Status != "":
		return []call{{verbChange, idIn(q.path), fields.Status}}
	}
	return nil
}

// spoilNextWrite has something go wrong with the next write, and with that one alone.
func (a *app) spoilNextWrite(mishap trait) (was trait) {
	a.mu.Lock()
	defer a.mu.Unlock()
	was, a.mishap = a.mishap, mishap
	return was
}

func (a *app) write(q request, calls []call) answer {
	if !slices.ContainsFunc(calls, func(c call) bool { return c.verb != verbList }) {
		return a.acknowledge(q, calls)
	}
	mishap := a.spoilNextWrite("")
	if a.plan.has(slowWrites, abandons) {
		time.Sleep(a.plan.delay) // the server goes on, whether or not its client does
	}
	for i := range calls {
		if calls[i].verb == verbCreate {
			calls[i].id = a.store.newID()
		}
	}
	stored := slices.Clone(calls)
	switch mishap {
	case retryAfter503:
		return htmlAnswer(http.StatusServiceUnavailable, "<h1>Try again</h1>")
	case refusedWrite:
		return q.refusal("out of stock", a.plan.has(errorsIn200))
	case lostWrite:
		stored = nil
	case storedTwice:
		stored = append(stored, call{verbCreate, a.store.newID(), wantedItem})
	case cascade:
		stored = append(stored, call{verbDelete, a.plan.bystander, ""})
	}
	reply, lands := a.acknowledge(q, calls), time.Now()
	if a.plan.has(jobs) {
		reply.status, lands = http.StatusAccepted, lands.Add(a.plan.delay)
	}
	a.store.apply(stored, lands)
	if mishap == repeatAfter504 || mishap == harmlessRepeat {
		return htmlAnswer(http.StatusGatewayTimeout, "<h1>Gateway timeout</h1>")
	}
	return reply
}

// acknowledge says, in the request's own protocol, that its calls went well.
func (a *app) acknowledge(q request, calls []call) answer {
	if q.isRPC() {
		return q.rpcAnswer(func(i int) object {
			field, result := calls[i].verb+"Order", any(object{"id": calls[i].id})
			if calls[i].verb == verbList {
				field, result = "orders", a.visibleOrders()
			}
			if q.path == "/graphql" {
				return object{"data": object{field: result}}
			}
			return object{"result": result}
		})
	}
	switch c := calls[0]; {
	case q.wantsPage():
		return redirect(http.StatusSeeOther, pageAfter(c))
	case c.verb == verbCreate:
		return jsonAnswer(http.StatusCreated, object{"ok": true, "id": c.id, "item": c.value})
	}
	return jsonAnswer(http.StatusOK, object{"ok": true})
}

// pageAfter is where a form leads once it has been accepted.
func pageAfter(c call) string {
	if c.verb == verbDelete {
		return "/orders"
	}
	return fmt.Sprintf("/orders/%d", c.id)
}

// refusal says, in the request's own protocol, that nothing was done. JSON-RPC and GraphQL always say so in a 200.
func (q request) refusal(why string, in200 bool) answer {
	graphQLError := object{"data": nil, "errors": []object{{"message": why}}}
	switch {
	case q.isRPC():
		return q.rpcAnswer(func(int) object {
			if q.path == "/graphql" {
				return graphQLError
			}
			return object{"error": object{"code": -32000, "message": why}}
		})
	case q.path == "/graphql":
		return jsonAnswer(http.StatusOK, graphQLError)
	case in200:
		return jsonAnswer(http.StatusOK, object{"ok": false, "error": why})
	}
	return jsonAnswer(http.StatusUnprocessableEntity, object{"error": why})
}

// rpcAnswer answers each item. JSON-RPC matches answers by ID, so its batches come back in reverse.
func (q request) rpcAnswer(outcome func(index int) object) answer {
	var replies []object
	for i, item := range q.rpcItems() {
		reply := outcome(i)
		if q.path == "/rpc" {
			reply["jsonrpc"], reply["id"] = "2.0", item.ID
		}
		replies = append(replies, reply)
	}
	if !q.isBatch() {
		return jsonAnswer(http.StatusOK, replies[0])
	}
	if q.path == "/rpc" {
		slices.Reverse(replies)
	}
	return jsonAnswer(http.StatusOK, replies)
}
