package policy_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"onlooker/internal/evidence"
	"onlooker/internal/testkit/scripted"
	"onlooker/policy"
)

// dice makes policies and histories from so few words that they often meet.
type dice struct {
	*rand.Rand
	// secrets are the values left to redact. Doing one twice would add knowledge, as equal tags are equal.
	secrets *[]string
}

var words = []string{"Ready", "Draft", "4817"}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// fill picks a template and fills in each WORD and MATCHER.
func (d dice) fill(templates ...string) string {
	text := pick(d, templates...)
	for strings.Contains(text, "MATCHER") {
		text = strings.Replace(text, "MATCHER", pick(d, `"WORD"`, `"WORD"`, `{ not = MATCHER }`, `{ not = MATCHER }`, `{ any = MATCHER }`, `{ all = MATCHER }`,
			`{ contains = "WORD" }`, `{ starts_with = "WORD" }`, `{ ends_with = "WORD", loose = true }`, `{ matches = '^WORD' }`, `{ one_of = ["WORD", "WORD"] }`,
			`{ same_items = ["WORD", "WORD"] }`, `{ min = 5 }`, `{ length = 5 }`, `{ exists = false }`, `{ null = false }`, `{ not = { count = 1 } }`), 1)
	}
	for strings.Contains(text, "WORD") {
		text = strings.Replace(text, "WORD", pick(d, words...), 1)
	}
	return text
}

func (d dice) policy() string {
	count := func() string { return pick(d, "", "", "count = 0", "count = 1", "count.max = 1") }
	request := func() string {
		return d.fill("match = 'POST /o/*'", "match = 'POST /o/WORD'", "match = '/o/*?s=WORD'") + "\n" + d.fill("", "json.s = MATCHER", "form.s = MATCHER",
			"body = MATCHER", "query.s = MATCHER", "response.json.s = MATCHER", "status.not = 500") + "\n" + count() + "\n" + pick(d, "", "", "last = true")
	}
	checks := []string{
		"[request.second]\n" + request() + "\n" + pick(d, "", "after = 'request.first'"),
		"[request.captured]\nmatch = 'POST /o/${id}'\n" + count(),
		"[readback.record]\nget = '/record'\nwithin = 0\n" + d.fill("json.s = MATCHER", "body = MATCHER", "unchanged = true", "before.json.s = MATCHER",
			"valid_if.json.s = MATCHER", "status = 404"),
		"[readback.list]\nget = '/list'\nwithin = 0\n" + d.fill("json.'$[*].s' = MATCHER", `json."$[?@.s=='WORD'].id" = MATCHER`, "key = 'id'",
			"key = 'id'\nchanged.4817 = { s = MATCHER }", "key = 'id'\nadded = [{ s = MATCHER }]", "key = 'id'\nremoved = ['4817']"),
		"[page.shown]\n" + d.fill("text = MATCHER", "select.p = MATCHER", "select.'#WORD' = MATCHER", "path = MATCHER") + "\n" + pick(d, "", "when = 'ever'"),
		"[message.heard]\n" + d.fill("json.s = MATCHER", "body = MATCHER") + "\n" + count(),
		"[console.said]\n" + d.fill("text = MATCHER") + "\n" + count() + "\n" + pick(d, "", "after = 'request.first'"),
		"[writes]\nallow = ['POST /login', " + d.fill("", "'POST /o/WORD'", "{ json.s = MATCHER }") + "]",
		"[errors]\nignore = [" + d.fill("", "{ console = MATCHER }", "{ status.max = 499 }", "{ response.json.s = MATCHER }") + "]",
		"[hosts]",
		"[blocked.wall]\n" + d.fill("text = MATCHER"),
	}
	text := d.fill("", "accept = ['no-readback']", "reads = [{ json.s = MATCHER }]") +
		"\n[request.first]\ncapture.id.from = 'response.json.s'\n" + request() + "\n"
	for _, check := range checks {
		if d.IntN(2) == 0 {
			text += check + "\n"
		}
	}
	return text
}

func (d dice) history(r *run) {
	record := func() string {
		return d.fill(`{"s":"WORD"}`, `{"s":"WORD"}`, `{"s":["WORD","WORD"]}`, `{"s":905}`, `{}`)
	}
	store := func() {
		visitor, user := reply{Status: pick(d, 200, 200, 401, 404), Body: record()}, reply{Status: pick(d, 200, 200, 200, 404), Body: record()}
		r.ServeFunc("/record", func(credentials string) reply { return map[bool]reply{true: visitor, false: user}[credentials == ""] })
		r.Serve("/list", reply{Body: d.fill(`[]`, `[{"id":"4817","s":"WORD"}]`, `[{"id":"4817","s":"WORD"},{"id":"2","s":"WORD"}]`)})
	}
	store()
	r.Baselines()
	if d.IntN(2) == 0 {
		signIn(r)
		r.Baselines()
	}
	for range 1 + d.IntN(6) {
		markup := d.fill("<p id=WORD>WORD</p>", "<p id=WORD>WORD</p><p id=WORD>WORD</p>")
		write := send(d.fill("POST /o/WORD?s=WORD"), call{Tab: pick(d, tab, tab, otherTab), Body: pick(d, record(), d.fill("s=WORD", "s=WORD&s=WORD")),
			Reply: reply{Status: pick(d, 200, 200, 200, 404, 500), Body: record()}})
		pick(d, write, write, write, write, visit(tab, d.fill("/o/WORD"), markup), show(markup), toast(d.fill("WORD")), closeTab(),
			logs(pick(d, "error", "info"), d.fill("WORD")), message(evidence.Received, "", record(), ""))(r)
	}
	if d.IntN(2) == 0 {
		store()
	}
	r.ReadBack()
}

// spoil takes some knowledge out of a run and says what. No record changes its number.
func (d dice) spoil(r *run) string {
	at := 1 + d.IntN(len(r.Records)-1)
	switch record := &r.Records[at]; {
	case d.IntN(5) == 0:
		reach := pick(d, evidence.Everything(), evidence.InBrowser(), []evidence.Reach{pick(d, evidence.Everything()...)})
		r.Add(evidence.Record{Gap: &evidence.Gap{Reach: reach, Since: record.Time, Open: d.IntN(2) == 0, Tab: pick(d, "", tab)}})
		return fmt.Sprintf("a gap in %v since record %d", reach, at+1)
	case record.Body() != nil && d.IntN(2) == 0:
		body := record.Body()
		body.Data, body.Lost = body.Data[:len(body.Data)/2], cutOff
		return fmt.Sprintf("the body of record %d is lost", at+1)
	case record.Read != nil && d.IntN(2) == 0:
		record.Read.Status, record.Read.Header, record.Read.Body, record.Read.Error = 0, nil, nil, cutOff
		return fmt.Sprintf("read %d has no answer", at+1)
	case record.Response != nil:
		removeAnswer(r, record.Response.ID)
		return fmt.Sprintf("the answer in record %d is gone", at+1)
	}
	if len(*d.secrets) == 0 {
		return d.spoil(r)
	}
	word, from, to := pick(d, *d.secrets...), 1, len(r.Records)
	*d.secrets = slices.DeleteFunc(*d.secrets, func(secret string) bool { return secret == word })
	if r.Records[at].Body() != nil && r.Records[at].State == nil && d.IntN(2) == 0 {
		from, to = at, at+1
	}
	for _, record := range r.Records[from:to] {
		redact(record, word)
	}
	return fmt.Sprintf("%q is redacted in records %d to %d", word, from+1, to)
}

func removeAnswer(r *run, id string) {
	for i, record := range r.Records {
		if record.Response != nil && record.Response.ID == id {
			r.Records[i] = evidence.Record{Time: record.Time, Browser: &evidence.Browser{}}
		} else if record.End != nil && record.End.ID == id {
			record.End.Body, record.End.Error = nil, cutOff
		}
	}
}

func redact(record evidence.Record, word string) {
	tag := evidence.NewTag([]byte(evidence.Digest([]byte(word))), false)
	var texts []*string
	switch {
	case record.Request != nil:
		texts = append(texts, &record.Request.URL)
	case record.Navigation != nil:
		texts = append(texts, &record.Navigation.URL)
	case record.State != nil:
		texts = append(texts, &record.State.URL)
	case record.Console != nil:
		texts = append(texts, &record.Console.Text)
	case record.Text != nil:
		texts = append(texts, &record.Text.Lines[0])
	}
	for _, text := range texts {
		*text = strings.ReplaceAll(*text, word, tag)
	}
	if body := record.Body(); body != nil && bytes.Contains(body.Data, []byte(word)) {
		// A number that is redacted becomes a string.
		body.Data, body.Redacted = []byte(strings.NewReplacer(`":`+word, `":"`+tag+`"`, word, tag).Replace(string(body.Data))), true
	}
}

// judgeUnstored judges records without writing them out and reading them in, which would take most of the time.
func judgeUnstored(r *run) *policy.Result {
	bodies := evidence.BodyMap{}
	var chain evidence.Chain
	for i := range r.Records {
		record := &r.Records[i]
		if body := record.Body(); body != nil {
			body.Seal()
			bodies[body.Digest] = body.Data
		}
		if record.N == 0 {
			chain.N = uint64(i)
			chain.Append(nil, record)
		}
	}
	return policy.Judge(r.Policy, evidence.Join(r.Records), bodies)
}

func TestKnowingLessNeverVerifies(t *testing.T) {
	const runs, spoilings = 400, 6
	lost := map[string]bool{}
	for seed := range uint64(runs) {
		d := dice{rand.New(rand.NewPCG(seed, 1)), new(append(slices.Clone(words), "905"))}
		r := scripted.Start(t, d.policy())
		d.history(r)
		was := judgeUnstored(r)
		var story []string
		for range spoilings {
			story = append(story, d.spoil(r))
			is := judgeUnstored(r)
			gained := is.Verdict == policy.Verified && was.Verdict != policy.Verified
			for i, check := range is.Checks {
				held, holds := was.Checks[i].Verdict == policy.Verified, check.Verdict == policy.Verified
				gained = gained || holds && !held
				lost[check.Name] = lost[check.Name] || held && !holds
			}
			if gained {
				t.Errorf("seed %d: verified after %q\n%s\nwas %s\nis  %s", seed, story, r.Policy.Text(), dump(was), dump(is))
				break
			}
			was = is
		}
		if *freezing {
			judged(t, r)
		}
	}
	for name := range lost {
		if !lost[name] {
			t.Errorf("%s never went from verified to anything else, so the generator does not reach it", name)
		}
	}
}
