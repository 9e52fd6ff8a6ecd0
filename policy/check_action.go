package policy

import (
	"slices"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/syntax"
)

// compileAction compiles [action.NAME], which counts what was done in the browser.
func compileAction(c *syntax.Compiler, check *definition) rule {
	return eventKind{
		noun: "action",
		keys: match.Schema{"kind": match.PlainKey, "target": match.PlainKey, "value": match.PlainKey, "url": match.PlainKey},
		words: map[string][]string{"kind": {
			evidence.ActionNavigate, evidence.ActionClick, evidence.ActionType,
			evidence.ActionKey, evidence.ActionUpload, evidence.ActionDrag, evidence.ActionIntercept,
		}},
		reach:    evidence.ReachActions,
		anywhere: true,
		list:     listActions,
	}.compile(c, check)
}

func listActions(j *judge, r *eventRule) (events []event) {
	// A policy may well forbid something elsewhere, but a click on another site's Save is not the one it wants.
	saysWhere := slices.ContainsFunc(r.fields, func(f *match.Field) bool { return f.Source == "url" })
	meansAnywhere := saysWhere || r.bounds.max == 0
	for _, record := range j.log.Of(evidence.KindAction) {
		a, counts := record.Action, logic.Yes
		u := webtext.ParseURL(a.URL)
		isElsewhere := a.Kind != evidence.ActionNavigate && u.IsWeb() && !j.app.Has(u)
		if isElsewhere && !meansAnywhere {
			counts = logic.Ambiguous("it was done on " + u.Origin + ", outside origin; give url to say where it counts")
		}
		events = append(events, event{record: record.N, counts: counts, describe: a.Describe(), values: map[string]match.Found{
			"kind": match.Texts(a.Kind), "target": match.Texts(a.Target),
			"value": match.Texts(a.Value), "url": match.Texts(a.URL),
		}})
	}
	return events
}
