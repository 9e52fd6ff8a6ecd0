package policy

import (
	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/syntax"
)

// compileDialog compiles [dialog.NAME], which counts alerts, confirmations and prompts.
func compileDialog(c *syntax.Compiler, check *definition) rule {
	return eventKind{
		noun:  "dialog",
		keys:  match.Schema{"type": match.PlainKey, "text": match.SubstringKey, "accepted": match.PlainKey},
		words: map[string][]string{"type": {"alert", "confirm", "prompt", "beforeunload"}},
		reach: evidence.ReachActions,
		list:  listDialogs,
	}.compile(c, check)
}

// listDialogs makes one event of a dialog's two records: its opening, and its answer.
func listDialogs(j *judge, _ *eventRule) (events []event) {
	unanswered := map[string]event{} // by tab
	for _, record := range j.log.Of(evidence.KindDialog) {
		d := record.Dialog
		e, isOpen := unanswered[d.Tab]
		if d.Accepted == nil || !isOpen {
			e = dialogEvent(j, record)
			events, unanswered[d.Tab] = append(events, e), e
		}
		if d.Accepted != nil {
			e.values["accepted"] = match.Value(*d.Accepted)
			delete(unanswered, d.Tab)
		}
	}
	return events
}

func dialogEvent(j *judge, record *evidence.Record) event {
	d := record.Dialog
	u := webtext.ParseURL(d.URL)
	return event{
		record:   record.N,
		counts:   logic.Known(j.app.Has(u) || !u.IsWeb()),
		describe: d.Type + " " + match.Show(d.Text),
		values: map[string]match.Found{
			"type":     match.Texts(d.Type),
			"text":     match.Texts(d.Text),
			"accepted": match.NothingSure(logic.Unsettled("the dialog has not been answered")),
		},
	}
}
