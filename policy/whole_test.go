package policy_test

import (
	"testing"

	"onlooker/internal/testkit/scripted"
)

const readsOnce = "[readback.o]\nget = '/o'\nwithin = 0"

func answers(body string, header ...string) step { return reads(reply{Body: body, Header: header}) }

func TestAbsenceNeedsItsContainer(t *testing.T) {
	const gone, noRow = `json."$.notes[?@.id==2]".count = 0`, `select."#notes tr.n2 a".count = 0`
	judgeLastCheck(t, readsOnce, []scenario{
		{"an empty list", gone, answers(`{"notes":[]}`), verified},
		{"records by their ids", gone, answers(`{"notes":{"1":{"id":1}}}`), verified},
		{"no list", gone, answers(`{"message":"try later"}`), unsettled},
		{"null", gone, answers(`{"notes":null}`), unsettled},
		{"null with a total of 0", gone, answers(`{"notes":null,"total":0}`), verified},
		{"an envelope in place of the list", gone, answers(`{"notes":{"items":[{"id":2}]}}`), unsettled},
		{"no array at any depth", `json."$..[?@.id==2]".count = 0`, answers(`{"message":"try later"}`), unsettled},
		{"a member of a record that is there", `json."$.note.due".exists = false`, answers(`{"note":{"id":1}}`), verified},
		{"a member of one that is not", `json."$.note.due".exists = false`, answers(`{"note":null}`), unsettled},
		{"a member of a record that has gone", `json."$.notes[?@.id==2].due".exists = false`, answers(`{"notes":[]}`), verified},
		{"a member of nothing", "json.status.not = 'Draft'", answers(`{}`), unsettled},
		{"an item of a list that is not there", "json.tags.not.contains = 'a'", answers(`{"id":1}`), unsettled},
		{"what must be there is still missing", `json."$.note.due" = 1`, answers(`{"note":null}`), failed},
		{"an empty body", "body.not = 'Draft'", answers(""), unsettled},
		{"an empty body that was asked for", "body.equals = ''", answers(""), verified},
		{"a page that scripts fill", "text.not = 'Draft'", answers("<h1>Notes</h1><div id=app></div><script></script>"), unsettled},
		{"a row that has gone", noRow, answers("<table id=notes><tr class=n1><td><a>One</a></table>"), verified},
		{"a table that is not there", noRow, answers("<h1>Sign in</h1>"), unsettled},
		{"a table that scripts fill", noRow, answers("<h1>Notes</h1><table id=notes></table><script></script>"), unsettled},
		{"two empty bodies", "unchanged = true", changeJSON("", ""), unsettled},
	})
}

func TestPagingIsDoubtUnlessItShowsTheEnd(t *testing.T) {
	var scenarios []scenario
	for notes, want := range map[string]judgement{
		`"total":3`: unsettled, `"total":2`: verified, `"count":3`: unsettled, `"items_count":3`: unsettled,
		`"limit":2`: unsettled, `"limit":9`: verified, `"limit":2,"total":2`: verified, `"page":1`: unsettled,
		`"cursor":"c"`: unsettled, `"cursor":null,"limit":2`: verified, `"cursor":"c","count":2`: unsettled,
		`"cursor":null,"total":3`: unsettled, `"NextToken":"c","limit":9`: unsettled, `"done":false`: unsettled,
		`"LastEvaluatedKey":{"id":2}`: unsettled, `"isLast":true,"page":1`: verified, `"remaining":4`: unsettled,
		`"@odata.count":3`: unsettled, `"pageInfo":{"endCursor":"c","hasNextPage":false}`: verified,
		`"page":2,"has_more":false`: unsettled, `"offset":2,"next":null`: unsettled, `"paging_state":"x"`: unsettled,
		`"links":[{"rel":"next","href":"/elsewhere"}]`: unsettled, `"tags":[1,2,3],"total":3`: unsettled,
		`"id":7,"total":170`: verified, `"total":30`: verified, `"total":9.5`: verified, `"id":7,"has_more":true`: unsettled,
	} {
		body := `{"items":[{"id":1,"price":10},{"id":2,"price":20}],` + notes + `}`
		scenarios = append(scenarios, scenario{notes, `json."$.items[?@.id==9]".count = 0`, answers(body), want})
	}
	const lacks, two = `json."$[?@.id==9]".count = 0`, `[{"id":1},{"id":2}]`
	second := func(body string) step { return serve("/o?p=2", reply{Body: body}) }
	judgeLastCheck(t, readsOnce, append(scenarios, []scenario{
		{"a cursor in a header", lacks, answers(two, "X-Next-Cursor: c"), unsettled},
		{"a range", lacks, answers(two, "Content-Range: items 0-1/3"), unsettled},
		{"a rate limit", lacks, answers(two, "X-RateLimit-Remaining: 9"), verified},
		{"an earlier page", lacks, answers(two, "Link: </o?p=0>; rel=prev"), unsettled},
		{"an empty page ends the list", lacks, steps(serve("/o?p=2", linked(`[]`, "?p=3")), reads(linked(two, "?p=2"))), verified},
		{"a next address is followed", `json."$.items[*]".count = 2`,
			steps(second(`{"items":[2],"next":null}`), answers(`{"items":[1],"next":"/o?p=2"}`)), verified},
		{"a list inside a record", `json."$[*].tags.nodes[*]".all = 1`, answers(`[{"tags":{"nodes":[1],"hasMore":true}}]`), unsettled},
		{"what is forbidden and there", `json."$.items[*]".not.any = 1`, answers(`{"items":[1],"cursor":"c"}`), failed},
		{"a count that is too high already", `json."$.items[*]".count = 0`, answers(`{"items":[1],"cursor":"c"}`), failed},
		{"an item that is there", "json.items.contains = 1", answers(`{"items":[1],"cursor":"c"}`), verified},
		{"a record found by its id", `json."$.items[?@.id==1].s" = 2`, answers(`{"items":[{"id":1,"s":2}],"cursor":"c"}`), verified},
		{"forbidden text that is there", "text.not = 'One'", answers("<li>One<button>Load more</button>"), failed},
		{"a page's next is followed", "text.not = 'Two'", steps(second("<li>Two"), answers("<li>One<a rel=next href=?p=2>On</a>")), failed},
		{"to its end", "text.not = 'Six'", steps(second("<li>Two"), answers("<li>One<p class=paginator><a href=?p=2>2</a>")), verified},
		{"a button for more", "text.not = 'Two'", answers("<li>One<button>Load more</button>"), unsettled},
		{"a pager at its end", "text.not = 'Two'", answers("<li>One<p class=pager><a class=disabled href=#>Next</a>"), verified},
		{"what a page shows needs no other", "select.h1 = 'One'", answers("<h1>One</h1><a rel=next href=/two>On</a>"), verified},
		{"a feed goes on", "select.entry.count = 1",
			reads(reply{Type: "application/atom+xml", Body: `<feed><link rel="next" href="/old"/><entry>a</entry></feed>`}), unsettled},
		{"XML says that it is cut", "text.not = 'b'",
			reads(reply{Type: "text/xml", Body: `<r><IsTruncated>true</IsTruncated><key>a</key></r>`}), unsettled},
	}...))
	for query, want := range map[string]judgement{"limit=2": unsettled, "limit=3": verified, "page=2&limit=3": unsettled, "page=notes": verified} {
		script := steps(serve("/o?"+query, scripted.Reply{Body: two}), readBack)
		judgeLastCheck(t, "[readback.o]\nwithin = 0\nget = '/o?"+query+"'", []scenario{{query, lacks, script, want}})
	}
}

func TestTextThatMayBeHiddenIsInDoubt(t *testing.T) {
	const paid = "text = 'Paid'"
	judgeLastCheck(t, readsOnce, []scenario{
		{"by a usual class", paid, answers("<p>Open<p class='badge d-none'>Paid"), ambiguous},
		{"by the page's style", paid, answers("<style>@media screen{.a, .b > i{opacity:0}}</style><p class=b>Open<i>Paid</i>"), ambiguous},
		{"only in print", paid, answers("<style>@media print{.a{display:none}}</style><p class=a>Paid"), verified},
		{"in closed details", paid, answers("<details><summary>More</summary>Paid</details>"), ambiguous},
		{"in an open collapse", paid, answers("<p class='collapse show overflow-hidden'>Paid"), verified},
		{"its absence is in doubt too", "text.not = 'Paid'", answers("<p>Open<p class=modal>Paid"), ambiguous},
		{"other text does not matter", paid, answers("<p>Paid<p class=sr-only>Menu"), verified},
		{"one of two may be shown", "select.b.count = 1", answers("<p>Is<b class=hide>a</b><b class=hide>b</b>"), ambiguous},
		{"a folded field holds its value", "select.input = 'a'", answers("<fieldset class=collapse><input value=a></fieldset>"), verified},
		{"what can be edited is no text", paid, answers("<p>Note<div contenteditable>Paid</div>"), failed},
		{"but a field", "select.div = 'Paid'", answers("<div contenteditable><b>Paid</b></div>"), verified},
	})
}

func TestSecretsThatDifferAreNoChange(t *testing.T) {
	const same = "unchanged = true"
	around := func(before, after string) step { return changeJSON(before+tag+after, before+otherTag+after) }
	judgeLastCheck(t, readsOnce, []scenario{
		{"a form's token", same, around(`<h1>A</h1><input type=hidden value="`, `" name="csrfmiddlewaretoken">`), verified},
		{"a script's token", same, around(`<h1>A</h1><script>csrfToken = "`, `"</script>`), verified},
		{"a nonce", same, changeJSON("<h1>A</h1><script nonce=a></script>", "<h1>A</h1><script nonce=b></script>"), verified},
		{"a token in JSON", same, around(`{"csrf_token":"`, `"}`), verified},
		{"a setting about tokens", same, changeJSON(`{"csrf":"on"}`, `{"csrf":"off"}`), failed},
		{"a key that may have been replaced", same, around(`{"api_key":"`, `"}`), unsettled},
		{"in a keyed list", "key = 'id'", around(`[{"id":1,"api_key":"`, `"}]`), unsettled},
		{"that was to be replaced", "key = 'id'\nchanged.1.api_key.exists = true", around(`[{"id":1,"api_key":"`, `"}]`), verified},
		{"a change beside one", same, changeJSON(`{"a":"`+tag+`","b":1}`, `{"a":"`+otherTag+`","b":2}`), failed},
	})
}
