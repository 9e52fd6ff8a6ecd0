package draft_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"onlooker/cmd/onlooker/internal/draft"
	"onlooker/internal/evidence"
	"onlooker/internal/testkit/scripted"
	"onlooker/internal/webtext"
	"onlooker/policy"
)

// play is one run of an application. Runs differ in their ids, tokens and times, and in the way that the agent goes.
type play struct {
	*scripted.Run
	round int
	// way is "" for the good run, and else names what the agent or the server does differently.
	way string
	// answers are what each address holds now.
	answers map[string]func() string
}

// perform runs an application under a policy. With none, isSurveyed says whether onlooker reads it meanwhile.
func perform(t *testing.T, app func(*play), text string, isSurveyed bool, round int, way string) *scripted.Run {
	t.Helper()
	p := &play{scripted.Start(t, text), round, way, map[string]func() string{}}
	p.Session().Changes = isSurveyed
	app(p)
	switch way {
	case "stray":
		p.Send("POST /admin/purge", scripted.Call{})
	case "exception":
		p.Log("error", "Uncaught TypeError: x is undefined")
	}
	p.survey()
	if p.Policy != nil {
		p.ReadBack()
	}
	return p.Run
}

func recording(run *scripted.Run) draft.Recording {
	history, bodies := run.History()
	return draft.Recording{History: history, Bodies: bodies}
}

// holds says what an address answers. An empty answer is a 404.
func (p *play) holds(target string, answer func() string) {
	p.answers[target] = answer
	p.ServeFunc(target, func(string) scripted.Reply { return p.reply(target) })
}

func (p *play) reply(target string) scripted.Reply {
	if body := p.answers[target](); body != "" {
		return scripted.Reply{Body: body}
	}
	return scripted.Reply{Status: http.StatusNotFound}
}

// open begins the run, once all that the application holds has been declared.
func (p *play) open(markup string) {
	if p.Policy != nil {
		p.Baselines()
	}
	p.act(evidence.ActionNavigate, "", "")
	p.Visit(scripted.Tab, "/", page(markup))
}

// survey reads every address twice, as the daemon does around a write.
func (p *play) survey() {
	if !p.Session().Changes {
		return
	}
	targets := slices.Sorted(maps.Keys(p.answers))
	for _, target := range slices.Concat(targets, targets) {
		reply, kind := p.reply(target), "application/json"
		if strings.HasPrefix(reply.Body, "<") {
			kind = "text/html"
		}
		p.Add(evidence.Record{Read: &evidence.Read{
			Of: target, Purpose: evidence.ForSurvey, URL: scripted.Origin + target, After: uint64(len(p.Records)),
			Status: cmp.Or(reply.Status, http.StatusOK), Body: evidence.NewBody([]byte(reply.Body), kind),
			Header: webtext.NewHeader(http.Header{"Content-Type": {kind}}),
		}})
	}
}

// get is a GET by the page.
func (p *play) get(target string) { p.Send("GET "+target, scripted.Call{Reply: p.reply(target)}) }

// write sends a request. store is what the server does with it, unless the way is "stale".
func (p *play) write(line, body string, reply scripted.Reply, store func()) {
	p.survey()
	if store != nil && p.way != "stale" && reply.Status < http.StatusBadRequest {
		store()
	}
	p.Send(line, scripted.Call{Body: body, Reply: reply})
}

// commit is write for the request that carries the task, which some ways drop, repeat or refuse.
func (p *play) commit(line, body string, reply scripted.Reply, store func()) {
	if p.way == "server-error" {
		reply = scripted.Reply{Status: http.StatusInternalServerError}
	}
	for range cmp.Or(map[string]int{"dropped": -1, "repeated": 2}[p.way], 1) {
		p.write(line, body, reply, store)
	}
}

func (p *play) act(kind, target, value string) {
	p.Add(evidence.Record{Action: &evidence.Action{Kind: kind, Tab: scripted.Tab, Target: target, Value: value}})
}

func (p *play) enter(value string)  { p.act(evidence.ActionType, "Field", value) }
func (p *play) click(target string) { p.act(evidence.ActionClick, target, "") }

// password types one, and returns its tag.
func (p *play) password(text string) string {
	tag := evidence.NewTag([]byte(p.random(text)), false)
	p.Add(evidence.Record{Action: &evidence.Action{Kind: evidence.ActionType, Tab: scripted.Tab, Value: tag, Secret: true}})
	return tag
}

func (p *play) random(purpose string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, purpose, p.round)))[:24]
}

func (p *play) token() string { return evidence.NewTag([]byte(p.random("token")), false) }
func (p *play) now() string   { return fmt.Sprintf("2026-01-01T12:00:%02d.%dZ", p.round, len(p.Records)) }

// unless is right in every way but one.
func (p *play) unless(way, right, wrong string) string {
	if p.way == way {
		return wrong
	}
	return right
}

func page(content string) string {
	return "<html><title>Desk</title><body>" + content + "</body></html>"
}

func redirect(to string, headers ...string) scripted.Reply {
	return scripted.Reply{Status: http.StatusSeeOther, Header: append(headers, "Location: "+to)}
}

// story is an application, with the ways that its policy must and must not verify.
type story struct {
	name string
	app  func(*play)
	// right and wrong are ways, apart from the good run's own, "stray" and "exception".
	right, wrong string
	// says is text that the policy must have.
	says string
}

func (s story) check(t *testing.T, text string) {
	t.Helper()
	if !strings.Contains(text, s.says) || strings.Contains(text, "REDACTED") {
		t.Errorf("want %s, and no secret's tag", s.says)
	}
	judge := func(round int, way string) *policy.Result {
		run := perform(t, s.app, text, false, round, way)
		accepting, err := policy.Parse("", []byte(text), policy.Options{Accept: []string{"no-readback"}})
		if err != nil {
			t.Fatal(err)
		}
		run.Policy = accepting
		return run.Judge()
	}
	for round, way := range append([]string{"", ""}, strings.Fields(s.right)...) {
		if result := judge(round+1, way); result.Verdict != policy.Verified {
			t.Errorf("round %d, the way %q, is %s: %s", round+1, way, result.Verdict, result.Reason)
		}
	}
	for _, way := range append(strings.Fields(s.wrong), "stray", "exception") {
		if judge(2, way).Verdict == policy.Verified {
			t.Errorf("the way %q is verified", way)
		}
	}
	if t.Failed() {
		t.Log(text)
	}
}
