package policy_test

import "testing"

func TestOtherFieldsClosesTheSetOfFields(t *testing.T) {
	from := func(page, line string) step {
		return send(line, call{Header: []string{"Referer: http://app.test" + page}})
	}
	action := func(body string) step {
		return send("POST /o", call{Header: []string{"Next-Action: 7f"}, Body: body})
	}
	const none, wayBack = "other_fields = []", "other_fields = ['way-back']"
	judgeLastCheck(t, "[request.o]\nmatch = 'POST /o'\n", []scenario{
		{"just the named members", "json.a = 1\n" + none, post("POST /o", `{"a":1}`), verified},
		{"one more", "json.a = 1\n" + none, post("POST /o", `{"a":1,"b":null}`), failed},
		{"one more, deeper down", `json."$.a.b" = 1` + "\n" + none, post("POST /o", `{"a":{"b":1,"c":[]}}`), failed},
		{"one more item", `json."$[0]" = 1` + "\n" + none, post("POST /o", `[1,2]`), failed},
		{"a listed member with anything in it", "other_fields = ['json.a']", post("POST /o", `{"a":{"b":[1]}}`), verified},
		{"a listed field that is left out", "other_fields = ['form.a', 'form.b']", post("POST /o", "a=1"), verified},
		{"a field of a form", "form.a = 1\n" + none, post("POST /o", "a=1&b="), failed},
		{"a field that is listed for the query", "other_fields = ['query.a']", post("POST /o", "a=1"), failed},
		{"React's fields, beside the header", none, action("_1_$ACTION_REF_0=&_1_$ACTION_0:1=[7]"), verified},
		{"React's fields, and one more", none, action("_1_$ACTION_REF_0=&_1_admin=on"), failed},
		{"React's fields, when they choose the action", none, post("POST /o", "$ACTION_ID_7f=&$ACTION_KEY=k"), failed},
		{"a parameter", none, ok("POST /o?all=1"), failed},
		{"a number that defeats caches", none, ok("POST /o?1798510770015"), verified},
		{"a body that is no form", none, post("POST /o", "<a/>"), failed},
		{"a body that a key tests", "body = 'a'\n" + none, post("POST /o", "<a/>"), verified},
		{"a body that was not kept", none, send("POST /o", call{Lost: "too large"}), gap},
		{"the way back", wayBack, from("/o?from=q%3Dada", "POST /o?from=q%3Dada"), verified},
		{"an address that the page did not have", wayBack, from("/o", "POST /o?to=/bin"), failed},
		{"a flag that the page had", wayBack, from("/o?all=1", "POST /o?all=1"), failed},
	})
}
