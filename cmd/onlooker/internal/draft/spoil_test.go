package draft_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"onlooker/cmd/onlooker/internal/draft"
	"onlooker/internal/testkit/scripted"
	"onlooker/policy"
)

func spoil(t *testing.T, app func(play), text string) []draft.Spoiling {
	t.Helper()
	run := perform(t, app, text, 2, "")
	history, bodies := run.History()
	spoilings, err := draft.Spoil(run.Policy, history, bodies)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return spoilings
}

func kinds(spoilings []draft.Spoiling, verified bool) string {
	var found []string
	for _, s := range spoilings {
		if (s.Verdict == policy.Verified) == verified {
			found = append(found, s.Kind)
		}
	}
	slices.Sort(found)
	return strings.Join(slices.Compact(found), " ")
}

// follow edits a policy as a fix says to.
func follow(text, fix string) string {
	head, lines, _ := strings.Cut(fix, "\n")
	table, within := strings.CutPrefix(head, "# in [")
	if replaced, replaces := strings.CutPrefix(head, "# in place of "); replaces {
		return regexp.MustCompile(regexp.QuoteMeta(replaced)+`\n(\w.*\n)*`).ReplaceAllLiteralString(text, lines)
	} else if !within {
		return text + fix
	}
	key, _, _ := strings.Cut(lines, " = ")
	before, after, _ := strings.Cut(text, "["+table+"\n")
	end := strings.Index(after+"\n[", "\n[") + 1
	kept := regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(key)+` = .*\n`).ReplaceAllString(after[:min(end, len(after))], "")
	return before + "[" + table + "\n" + lines + kept + after[min(end, len(after)):]
}

func TestSpoilings(t *testing.T) {
	t.Parallel()
	const (
		all       = "dropped exception repeated server-error stale stray wrong-record"
		ofNew     = "dropped exception repeated server-error stale stray"
		accept    = "accept = [\"no-readback\"]\n"
		onlyLooks = accept + "[request.look]\nmatch = \"GET /**\"\n"
	)
	for _, c := range []struct {
		name                string
		app                 func(play)
		weak, missed, tried string
	}{
		{"an edit that is not checked", editApp, onlyLooks, all, all},
		{"a creation that is not checked", formApp, onlyLooks, ofNew, ofNew},
		{"a second write to a new record", jsonApp, onlyLooks, all, all},
		{"a deletion that is not checked", deletingApp, onlyLooks, all, all},
		{"a wildcard for the record", editApp, accept + "[request.mark]\nmatch = \"POST /api/orders/*\"\n", "exception repeated stale stray wrong-record", all},
		{"a check that lacks the capture, whose name is taken", formApp, accept + "[vars]\nid = \"1\"\n[request.open]\nmatch = \"POST /tickets\"\n", "exception repeated stale stray", ofNew},
		{"tables that let anything through", editApp, "[readback.record]\nget = \"/api/orders\"\n[writes]\nallow = [\"/**\"]\n[errors]\nignore = [{ console = { contains = \"e\" } }]\n",
			"dropped exception repeated stale stray wrong-record", all},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if full := spoil(t, c.app, drafted(t, c.app)); kinds(full, false) != c.tried || kinds(full, true) != "" {
				t.Errorf("the draft catches %q and misses %q", kinds(full, false), kinds(full, true))
			}
			weak := spoil(t, c.app, c.weak)
			if got := kinds(weak, true); got != c.missed {
				t.Errorf("the weak policy misses %q, want %q", got, c.missed)
			}
			together, followed := c.weak, map[string]bool{}
			for _, s := range weak {
				for _, fix := range s.Fixes {
					if !followed[fix] {
						together, followed[fix] = follow(together, fix), true
					}
				}
			}
			if missed := kinds(spoil(t, c.app, together), true); missed != "" {
				t.Errorf("with every fix it still misses %q:\n%s", missed, together)
			}
			if result := perform(t, c.app, together, 3, "").Judge(); result.Verdict != policy.Verified {
				t.Errorf("with every fix a repeat is %s: %s\n%s", result.Verdict, result.Reason, together)
			}
		})
	}
}

func TestOnlyAVerifiedRecordingIsSpoiled(t *testing.T) {
	t.Parallel()
	run := perform(t, editApp, drafted(t, editApp), 2, "dropped")
	history, bodies := run.History()
	if _, err := draft.Spoil(run.Policy, history, bodies); err == nil || !strings.Contains(err.Error(), "it is failed") {
		t.Errorf("got %v", err)
	}
}

func TestAStaleRecordLacksWhatAWriteWithoutValuesDid(t *testing.T) {
	t.Parallel()
	const ready = "[request.ready]\nmatch = 'POST /requests/${id}/ready'\n[readback.record]\nget = '/requests/${id}'\njson.status = 'Ready'\n"
	for first, head := range map[string]string{
		"POST /requests":     "[request.create]\nmatch = 'POST /requests'\ncapture.id = { from = 'response.json.id' }\n",
		"PUT /requests/4103": "[vars]\nid = 4103\n[request.rename]\nmatch = 'PUT /requests/4103'\n",
	} {
		app := func(p play) {
			p.Visit(scripted.Tab, "/", page(""))
			p.enter("Follow up")
			p.click("Save")
			p.commit(first, `{"title":"Follow up"}`, scripted.JSON(`{"id":4103}`))
			p.click("Mark ready")
			p.commit("POST /requests/4103/ready", "{}", scripted.Reply{})
			p.Serve("/requests/4103", scripted.JSON(`{"id":4103,"title":"Follow up","status":"Ready"}`))
		}
		if caught := kinds(spoil(t, app, head+ready), false); !strings.Contains(caught, "stale") {
			t.Errorf("after %s it catches only %q", first, caught)
		}
	}
}
