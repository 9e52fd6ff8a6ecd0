package draft_test

import (
	"net/http"
	"strings"
	"testing"

	"onlooker/cmd/onlooker/internal/draft"
	"onlooker/internal/evidence"
	"onlooker/internal/testkit/scripted"
	"onlooker/policy"
)

func learn(t *testing.T, app func(*play), way string) *draft.Lesson {
	t.Helper()
	lesson, err := draft.Learn(recording(perform(t, app, "", true, 1, way)))
	if err != nil {
		t.Fatal(err)
	}
	return lesson
}

func TestALearnedPolicyVerifiesTheResultByAnyRoute(t *testing.T) {
	t.Parallel()
	for _, s := range []story{
		{"a form behind a sign-in", adminApp, "mistyped-password refused-first typo-mended repeated other-button",
			ofAWrite + "stale done-already wrong-record wrong-value extra-field unread-field extra-record notify other-operation other-user",
			`changed = { email = "${email}" }`},
		{"a server action", ticketApp, "rendered typo-mended", "stale wrong-value extra-field other-operation",
			`other_fields = ["form._1_owner"]`},
		{"a new record", paymentApp, "", ofAWrite + "repeated stale wrong-record wrong-value extra-field", "/api/payments/${new_id}"},
		{"a new record that is then changed", deskApp, "", ofAWrite + "stale wrong-record", "${new_id}/done"},
		{"a list", ordersApp, "no-search other-search repeated", ofAWrite + "stale wrong-value extra-record by-link", `changed."${id}"`},
		{"a request that adds up", cartApp, "", ofAWrite + "stale repeated", "quantity = 2"},
		{"a deletion", deletingApp, "", ofAWrite + "stale wrong-record", `removed = ["${id}"]`},
		{"saving as one types", autosavingApp, "", "stale wrong-record wiped", `text = "${text}"`},
		{"an editor's draft", editorApp, "no-draft", "stale unsaved draft-left", "status = 404"},
		{"a link that acts", linkApp, "", ofAWrite + "stale wrong-record extra-record", `"Approved"`},
	} {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			lesson := learn(t, s.app, "")
			if len(lesson.Shortfalls) > 0 || len(lesson.Trials) != 3 || strings.Contains(lesson.Text, "accept =") {
				t.Errorf("shortfalls %q, trials %v", lesson.Shortfalls, lesson.Trials)
			}
			s.check(t, lesson.Text)
		})
	}
}

func TestLearningSaysWhatItCouldNotShow(t *testing.T) {
	t.Parallel()
	onlyOpens := func(p *play) { p.open("Hello") }
	for _, c := range []struct {
		name      string
		app       func(*play)
		way, says string
	}{
		{"nothing reads the record", actionApp, "", "No read shows the result"},
		{"nothing reads what a socket was sent", socketApp, "unread", "No read shows the result"},
		{"the server stored nothing", ordersApp, "stale", "No read shows the result"},
		{"it was done already", adminApp, "done-already", "No read shows the result"},
		{"the agent did nothing", onlyOpens, "", "cannot tell this run from one that does nothing"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			lesson := learn(t, c.app, c.way)
			if !strings.Contains(strings.Join(lesson.Shortfalls, " "), c.says) || !strings.HasPrefix(lesson.WithWarning(), "# INCOMPLETE") {
				t.Errorf("shortfalls %q\n%s", lesson.Shortfalls, lesson.Text)
			}
			if result := perform(t, c.app, lesson.Text, false, 1, c.way).Judge(); result.Verdict == policy.Verified && c.way != "" {
				t.Errorf("the policy verifies a run that changed nothing:\n%s", lesson.Text)
			}
		})
	}
}

// shortcutApp can set a status by a form or by a button in its list.
func shortcutApp(p *play) {
	status := "Draft"
	p.holds("/orders/4817", func() string { return `{"status":"` + status + `"}` })
	p.open("")
	p.click("Save")
	switch p.way {
	case "shortcut", "shortcut-and-more":
		p.write("POST /orders/4817/ready", `{"notify":false}`, scripted.Reply{}, func() { status = "Ready" })
	case "other-result":
		p.write("POST /orders/4817/void", "", scripted.Reply{}, func() { status = "Void" })
	case "bulk":
		p.write("POST /bulk", "ids=4817", scripted.Reply{}, func() { status = "Ready" })
	case "by-someone-else":
		status = "Ready"
	default:
		p.commit("PUT /orders/4817", `{"status":"Ready"}`, scripted.Reply{}, func() { status = "Ready" })
	}
	if p.way == "shortcut-and-more" {
		p.write("POST /orders/4818/ready", `{"notify":false}`, scripted.Reply{}, nil)
	}
}

func TestLearningAgainAddsARouteAndKeepsEdits(t *testing.T) {
	t.Parallel()
	const edit = "\n# Mine.\n[request.never]\nmatch = \"DELETE /**\"\ncount = 0\n"
	first := learn(t, shortcutApp, "").Text + edit
	again := func(text, way string) *draft.Lesson {
		lesson, err := draft.AddRoute("p.toml", text, policy.Options{}, recording(perform(t, shortcutApp, "", true, 1, way)))
		if err != nil {
			t.Fatal(err)
		}
		return lesson
	}
	if same := again(first, ""); same.Text != first || len(same.Shortfalls) > 0 {
		t.Errorf("the same run changed the policy: %q\n%s", same.Shortfalls, same.Text)
	}
	if other := again(first, "other-result"); other.Text != first || len(other.Shortfalls) == 0 {
		t.Errorf("a run with another result was added:\n%s", other.Text)
	}
	third := again(again(first, "shortcut").Text, "bulk").Text
	if !strings.HasPrefix(third, first) {
		t.Error("the first policy's lines were not kept")
	}
	story{"", shortcutApp, "shortcut bulk", "dropped stale other-result shortcut-and-more by-someone-else", "[route.other2]"}.check(t, third)
}

func TestARepeatShowsWhatElseVaries(t *testing.T) {
	t.Parallel()
	app := func(p *play) {
		status, signature := "Draft", p.random("a")+p.random("b")[:8]
		p.holds("/order", func() string { return `{"status":"` + status + `"}` })
		p.open("")
		p.click("Ship")
		p.commit("POST /ship", `{"signature":"`+signature+`"}`, scripted.Reply{}, func() { status = "Shipped" })
	}
	if text := learn(t, app, "").Text; !strings.Contains(text, "json.signature = ") {
		t.Errorf("one run does not show that a digest varies:\n%s", text)
	}
	lesson, err := draft.Learn(recording(perform(t, app, "", true, 1, "")), recording(perform(t, app, "", false, 2, "")))
	if err != nil {
		t.Fatal(err)
	}
	story{"", app, "", "stale repeated", `other_fields = ["json.signature"]`}.check(t, lesson.Text)
}

// A page whose socket stays open may always have more to come, so its readback must say when it has had enough.
func TestARenderedPageIsReadOnceItsLastLineHasCome(t *testing.T) {
	t.Parallel()
	app := func(p *play) {
		render := func(status string) {
			nodes := `[{"d":0,"e":"body"},{"d":1,"e":"p"},{"d":2,"t":"Order 7: ` + status + `"},{"d":1,"e":"p"},{"d":2,"t":"Order 8: Draft"}]`
			p.Add(evidence.Record{Read: &evidence.Read{
				Of: "page", Purpose: evidence.ForSurvey, URL: scripted.Origin + "/", Landed: scripted.Origin + "/",
				After: uint64(len(p.Records)), Status: http.StatusOK, Body: evidence.NewBody([]byte(nodes), "application/json"),
				Doubts: []evidence.Doubt{{Kind: evidence.DoubtStream, URL: "ws://app.test/live"}},
			}})
		}
		render("Draft")
		socketApp(p)
		render("Hello there")
	}
	lesson := learn(t, app, "")
	if len(lesson.Shortfalls) > 0 || !strings.Contains(lesson.Text, `valid_if.text = "Order 8: Draft"`+"\nlines") {
		t.Errorf("shortfalls %q\n%s", lesson.Shortfalls, lesson.Text)
	}
}
