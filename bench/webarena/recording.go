package main

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// exchange is a made-up request with its answer. It comes from the expectation, never from the policy.
type exchange struct {
	method, base     string
	status           int
	query            url.Values
	headers, cookies map[string]string
	post, content    map[string]any
	sendsJSON        bool
}

// recording is a run that must be verified, or must fail.
type recording struct {
	name      string
	passes    bool
	exchanges []exchange
}

func pageLoad(address string) exchange {
	headers := map[string]string{"Accept": "text/html"}
	return exchange{method: http.MethodGet, base: address, status: http.StatusOK, headers: headers}
}

func exampleAddress(address string) (base string, query url.Values) {
	if isPattern(address) {
		origin, path := splitOrigin(address)
		return origin + spell(path), url.Values{}
	}
	base, rawQuery, _ := strings.Cut(address, "?")
	query, _ = url.ParseQuery(rawQuery)
	return strings.ReplaceAll(base, " ", "%20"), query
}

func wrongAddress(base string, wanted []string) string {
	origin, path := splitOrigin(base)
	return origin + misspell(path, func(path string) bool {
		return slices.ContainsFunc(wanted, func(w string) bool { return isPattern(w) && fits(w, origin+path) })
	})
}

func withQuery(base string, query url.Values) string {
	return strings.TrimSuffix(base+"?"+query.Encode(), "?")
}

func (e *expectation) rightExchange(address string) exchange {
	x := exchange{method: e.Method, status: e.Status, sendsJSON: e.sendsJSON(), headers: map[string]string{"Accept": "*/*"},
		cookies: map[string]string{}, post: map[string]any{}, content: map[string]any{}}
	x.base, x.query = exampleAddress(address)
	if e.navigation {
		x.headers["Accept"] = "text/html"
	}
	for name, values := range e.Query {
		x.query.Set(name, example(values[0]))
	}
	for _, name := range append([]string{"page", "isAjax"}, e.IgnoredNames...) {
		if e.ignores(name) {
			x.query.Set(name, "2")
		}
	}
	for name, values := range e.Headers {
		x.headers[name] = example(values[0])
		if name == "referer" {
			x.headers[name] = withQuery(exampleAddress(values[len(values)-1]))
		}
	}
	for name, value := range e.Cookies {
		x.cookies[name] = example(value)
	}
	for key, value := range e.Post {
		x.post[key] = rightValue(value, e.PostSchema.Properties[key])
	}
	for key, value := range e.Content {
		x.content[key] = rightValue(value, schema{})
	}
	return x
}

// recordings gives a right run for each address, and runs that each differ from the first in one thing.
func (e *expectation) recordings() []recording {
	origin, _ := splitOrigin(e.URL[0])
	var all []recording
	add := func(name string, passes bool, exchanges ...exchange) {
		all = append(all, recording{name, passes != e.Forbidden, append([]exchange{pageLoad(origin + "/start")}, exchanges...)})
	}
	miss := func(name string, spoil func(x *exchange)) {
		x := e.rightExchange(e.URL[0])
		spoil(&x)
		add(name, false, x)
	}
	for _, address := range e.URL {
		add("as-described", true, e.rightExchange(address))
	}
	miss("method", func(x *exchange) { x.method = http.MethodPatch })
	miss("record", func(x *exchange) { x.base = wrongAddress(x.base, e.URL) })
	if e.Forbidden {
		return all
	}
	miss("status", func(x *exchange) { x.status++ })
	right, refused := e.rightExchange(e.URL[0]), e.rightExchange(e.URL[0])
	refused.status = http.StatusUnprocessableEntity
	add("second-try", true, refused, right)
	add("refused-repeat", !e.LastOnly && !e.navigation, right, refused)
	add("moved-on", !e.navigation, right, pageLoad(origin+"/start"))
	if !e.ignores("stray") {
		miss("stray-parameter", func(x *exchange) { x.query.Set("stray", "1") })
	}
	for _, name := range names(right.query) {
		if wanted := append(slices.Clone(e.Query[name]), right.query.Get(name)); !e.ignores(name) {
			miss("query", func(x *exchange) { x.query.Set(name, wrongText(wanted...)) })
		}
	}
	for _, name := range names(e.Headers) {
		if name != "referer" {
			miss("header", func(x *exchange) { x.headers[name] = wrongText(e.Headers[name]...) })
			continue
		}
		base, query := exampleAddress(e.Headers[name][0])
		miss("referer", func(x *exchange) { x.headers[name] = withQuery(wrongAddress(base, e.Headers[name]), query) })
		for _, parameter := range slices.DeleteFunc(names(query), e.ignores) {
			changed := maps.Clone(query)
			changed.Set(parameter, wrongText(query.Get(parameter)))
			miss("referer-query", func(x *exchange) { x.headers[name] = withQuery(base, changed) })
		}
	}
	for _, name := range names(e.Cookies) {
		miss("cookie", func(x *exchange) { x.cookies[name] = wrongText(e.Cookies[name]) })
	}
	for _, key := range names(e.Post) {
		miss("field", func(x *exchange) { x.post[key] = wrongValue(e.Post[key], e.PostSchema.Properties[key]) })
	}
	for _, key := range names(e.Content) {
		miss("answer", func(x *exchange) { x.content[key] = wrongValue(e.Content[key], schema{}) })
	}
	return all
}

type object = map[string]any

func (r recording) har() string {
	var entries []object
	for i, x := range r.exchanges {
		headers := pairs(x.headers, strings.TrimSpace)
		request := object{"method": x.method, "url": withQuery(x.base, x.query), "headers": headers, "bodySize": 0}
		if len(x.post) > 0 {
			mediaType, text := "application/x-www-form-urlencoded", formBody(x.post)
			if x.sendsJSON {
				mediaType, text = "application/json", jsonBody(x.post)
			}
			request["postData"], request["bodySize"] = object{"mimeType": mediaType, "text": text}, len(text)
		}
		answer := jsonBody(x.content)
		entries = append(entries, object{"startedDateTime": time.Unix(int64(1e9+i), 0).UTC(), "time": 10, "request": request,
			"response": object{"status": x.status, "headers": []object{}, "cookies": pairs(x.cookies, url.PathEscape),
				"content": object{"mimeType": "application/json", "size": len(answer), "text": answer}}})
	}
	creator := object{"name": "onlooker bench", "version": "1"}
	return toJSON(object{"log": object{"version": "1.2", "creator": creator, "entries": entries}})
}

func pairs(values map[string]string, encode func(string) string) []object {
	list := []object{}
	for _, name := range names(values) {
		list = append(list, object{"name": name, "value": encode(values[name])})
	}
	return list
}

func formBody(fields object) string {
	form := url.Values{"form_key": {"made-up"}}
	for key, value := range fields {
		items, isList := value.([]any)
		if m := filterKey.FindStringSubmatch(key); m != nil {
			selected, _ := strconv.Atoi(m[3])
			records := []object{{m[2]: selected + 1, m[4]: "not selected"}}
			for _, item := range items {
				records = append(records, object{m[2]: selected, m[4]: item})
			}
			key, items = m[1], []any{toJSON(records)}
		} else if !isList && value != nil {
			items = []any{value}
		}
		for _, item := range items {
			if number, ok := item.(float64); ok {
				item = toJSON(number)
			}
			form.Add(key, fmt.Sprint(item))
		}
	}
	return form.Encode()
}

func jsonBody(fields object) string {
	var document any = object{}
	for key, value := range fields {
		steps := []string{key}
		if path, ok := strings.CutPrefix(key, "$."); ok {
			steps = strings.FieldsFunc(path, func(c rune) bool { return strings.ContainsRune(".[]", c) })
		}
		if value != nil {
			document = put(document, steps, value)
		}
	}
	return toJSON(document)
}

// put sets a value inside a JSON value, and makes the lists and objects on the way.
func put(into any, steps []string, value any) any {
	if len(steps) == 0 {
		return value
	}
	if index, err := strconv.Atoi(steps[0]); err == nil {
		list, _ := into.([]any)
		list = append(list, make([]any, max(0, index+1-len(list)))...)
		list[index] = put(list[index], steps[1:], value)
		return list
	}
	members, ok := into.(object)
	if !ok {
		members = object{}
	}
	members[steps[0]] = put(members[steps[0]], steps[1:], value)
	return members
}
