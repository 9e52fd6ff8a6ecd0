package draft_test

import (
	"strings"
	"testing"

	"onlooker/cmd/onlooker/internal/draft"
	"onlooker/internal/testkit/scripted"
	"onlooker/policy"
)

func drafted(t *testing.T, app func(play)) string {
	t.Helper()
	text, err := draft.Policy(perform(t, app, "", 1, "").History())
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestADraftVerifiesARepeatAndNoFalseRun(t *testing.T) {
	t.Parallel()
	const ofAWrite = "dropped repeated server-error "
	for _, c := range []struct {
		name   string
		app    func(play)
		faults string
		says   string
	}{
		{"a form with a token and a redirect", formApp, ofAWrite + "stale wrong-value", "[request.create]"},
		{"a form whose value only a flash message shows", flashApp, ofAWrite, "No GET showed what was written"},
		{"a JSON API that generates ids", jsonApp, ofAWrite + "stale wrong-value wrong-record", `json."$.tags[?@=='home']"`},
		{"an edit amid polling", editApp, ofAWrite + "stale wrong-record", "\"/api/orders\"\njson.\"$[?@.id==17].status\" = \"Ready\"\n\n"},
		{"GraphQL", graphQLApp, ofAWrite + "refused wrong-value", `accept = ["no-readback"]`},
		{"a deletion from a JSON list", deletingApp, ofAWrite + "stale wrong-record", "[request.delete]"},
		{"a deletion by a form", deletingFormApp, ofAWrite + "stale wrong-record", "[request.delete]"},
		{"saving as one types", autosavingApp, "dropped server-error stale wrong-record", `allow = ["PUT /api/docs/5"]`},
		{"an editor whose typing is not recorded", editorApp, ofAWrite + "stale", `body = "Water the ferns"`},
		{"a task that only reads", readingApp, "wrong-record", "[page.end]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			text := drafted(t, c.app)
			if !strings.Contains(text, c.says) || strings.Contains(text, "REDACTED") {
				t.Errorf("want %s and no secret's tag", c.says)
			}
			for round := 1; round <= 3; round++ {
				if result := perform(t, c.app, text, round, "").Judge(); result.Verdict != policy.Verified {
					t.Errorf("round %d is %s: %s", round, result.Verdict, result.Reason)
				}
			}
			for _, fault := range append(strings.Fields(c.faults), "stray", "exception") {
				if perform(t, c.app, text, 2, fault).Judge().Verdict == policy.Verified {
					t.Errorf("a run with the fault %q is verified", fault)
				}
			}
			if t.Failed() {
				t.Log(text)
			}
		})
	}
}

func TestNothingIsDraftedFromAnEmptyRecording(t *testing.T) {
	t.Parallel()
	if text, err := draft.Policy(scripted.Start(t, "").History()); err == nil || !strings.Contains(err.Error(), "no request") {
		t.Errorf("got %q, %v", text, err)
	}
}
