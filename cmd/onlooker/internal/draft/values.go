package draft

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/facts"
	"onlooker/internal/webtext"
	"onlooker/policy"
)

// Where a source cannot be compared as a whole, a readback still asks for the values that the task put there.
// That is so for a record that the task made, and for all that a plain recording shows.

// showValues adds the source that shows most of the result. If some source has been compared already, only a
// record that the task made is worth adding.
func (r *run) showValues(s *showing, sources []*facts.Source) {
	var best *facts.Source
	var bestKeys []string
	bestScore := 0
	for _, source := range sources {
		isNewRecord := r.isOfNewRecord(source) || source.Before != nil && !source.Before.Exists()
		if s.hasResult() && !isNewRecord || r.echoesInput(source) {
			continue
		}
		keys := r.valueKeys(source)
		// A record of its own beats a list, an answer that was seen before beats one that was not, and JSON beats a page.
		score := len(keys)
		for _, isBetter := range []bool{isNewRecord, source.Before != nil, source.After.IsJSON} {
			if isBetter {
				score += 2
			}
		}
		if len(keys) > 0 && score >= bestScore {
			best, bestKeys, bestScore = source, keys, score
		}
	}
	if best != nil {
		rb := r.newReadback(best, "")
		rb.comment, rb.showsResult = "The result: a fresh read shows it.", true
		rb.lines = append(rb.lines, bestKeys...)
		s.readbacks = append(s.readbacks, rb)
	}
}

// echoesInput recognises a page such as that of a search, which shows a value because its address has it.
func (r *run) echoesInput(source *facts.Source) bool {
	return slices.ContainsFunc(webtext.ParseQuery(webtext.ParseURL(source.URL).Query, ""), func(p webtext.Pair) bool {
		v := r.vars.byValue[p.Value]
		return v != nil && !v.isID
	})
}

// claim is a key and its matcher, which hold after the task.
type claim struct {
	key, matcher string
	// before is the matcher that held at the start, or "" if that is not known.
	before string
}

func (r *run) valueKeys(source *facts.Source) (lines []string) {
	const mostKeys = 8
	wasThere := source.Before != nil && source.Before.Exists() && !r.isOfNewRecord(source)
	if !source.After.Exists() {
		if wasThere {
			return []string{"before.status = " + textOf(source.Before.Status), "status = " + textOf(source.After.Status)}
		}
		return nil
	}
	var claims []claim
	for _, comparison := range source.Parts {
		p := &part{Comparison: comparison, source: source}
		if wasThere {
			claims = append(claims, r.claimsOfChanges(p)...)
		} else {
			claims = append(claims, r.claimsOfValues(p)...)
		}
	}
	for _, same := range groupBy(claims, func(c claim) string { return c.key }) {
		if c := same[0]; len(lines) < mostKeys {
			if c.before != "" {
				lines = append(lines, "before."+c.key+" = "+c.before)
			}
			lines = append(lines, c.key+" = "+c.matcher)
		}
	}
	wasAbsent := source.Before != nil && !source.Before.Exists()
	if len(lines) > 0 && wasAbsent && !r.isOfNewRecord(source) {
		lines = append(lines, "before.status = "+textOf(source.Before.Status))
	}
	return lines
}

func notBefore(key, matcher string) claim { return claim{key, matcher, "{ not = " + matcher + " }"} }

// claimsOfChanges takes the changes that are surely the task's: those that show what it sent, and a change from
// one plain word to another in a record that it named.
func (r *run) claimsOfChanges(p *part) (claims []claim) {
	for _, change := range p.Changes {
		after := textOf(change.After)
		isNamed := p.Key == "" || r.isTasksRecord(change.Record)
		// If something was entered, only that is the result. Anything else may change whether or not it was stored.
		isPlain := len(r.entered) == 0 || len(r.enteredIn(after)) > 0
		mayBeResult := isNamed && isPlain
		isState := change.Kind == facts.Changed && mayBeResult && !hasDigit.MatchString(after+textOf(change.Before))
		switch {
		case !isReal(change) && !r.wasSent(change), evidence.HasTag(after):
		case p.Shape == facts.List || p.Shape == facts.Record:
			claims = append(claims, r.claimsInJSON(p, change, mayBeResult && r.sent[after] || isState)...)
		case change.Kind == facts.Removed:
			claims = append(claims, r.claimOfAbsence(p, change)...)
		case p.Shape == facts.Form && r.sent[after]:
			claims = append(claims, notBefore(controlKey(p, change.Field), r.exactly(change.After, change.Field)))
		case p.Shape != facts.Form:
			claims = append(claims, r.claimsInText(p, change, isState)...)
		}
	}
	return claims
}

func controlKey(p *part, name string) string {
	return "select." + policy.Quote(p.At+" [name="+pathLiteral(name)+"]")
}

func (r *run) claimsInJSON(p *part, change facts.Change, isResult bool) []claim {
	switch {
	case change.Kind == facts.Removed && r.isTasksRecord(change.Record):
		return []claim{{r.recordPath(p, change.Before, ""), "{ count = 0 }", "{ count = 1 }"}}
	case change.Kind == facts.Added:
		return r.claimOfNewRecord(p, change.After, true)
	case change.Kind != facts.Changed || !isResult || change.After == nil:
		return nil
	}
	key := "json." + tomlKey(change.Field)
	if p.Shape == facts.List {
		key = r.recordPath(p, p.source.After.Records(p.Part)[change.Record], change.Field)
	}
	return []claim{notBefore(key, r.shownValue(p.source, change.After, leafOf(change.Field)))}
}

// relativePath is a field's path from its record, such as .status.
func relativePath(name string) string {
	if strings.HasPrefix(name, "$") {
		return name[1:]
	}
	return pathStep(name)
}

// recordPath is the key for a record of a list, or for one of its fields.
func (r *run) recordPath(p *part, record any, name string) string {
	path := inString(strings.TrimSuffix(p.At, "[*]")) + "[?" + r.condition(p.Key, facts.Fields(record)[p.Key]) + "]"
	if name != "" {
		path += inString(relativePath(name))
	}
	return `json."` + path + `"`
}

// condition compares a field of a record in a filter, for the inside of a TOML string.
func (r *run) condition(name string, value any) string {
	text, isText := value.(string)
	operand := textOf(value)
	v := r.vars.whole(operand, leafOf(name))
	switch {
	case v != nil && v.capture == nil && isText:
		operand = "'" + v.reference() + "'"
	case v != nil && v.capture == nil:
		operand = v.reference()
	case isText:
		operand = inString(pathLiteral(text))
	}
	return "@" + inString(relativePath(name)) + "==" + operand
}

// sentFields are those of a record that hold what the task sent. One at least must be more than chance.
func (r *run) sentFields(record any) (names []string) {
	fields, isTelling := facts.Fields(record), false
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		text := textOf(fields[name])
		_, isList := fields[name].([]any)
		isPlainValue := !isList && !evidence.HasTag(text)
		if isPlainValue && r.sent[text] && r.wasSentAs(leafOf(name), text) {
			names, isTelling = append(names, name), isTelling || len(text) >= shortestDistinctive && text != "null"
		}
	}
	if !isTelling {
		return nil
	}
	return names
}

// wasSentAs reports whether a value was entered, or else was sent under the same name.
func (r *run) wasSentAs(name, text string) bool {
	if v := r.vars.byValue[text]; v != nil && !v.isID && !v.isShort() {
		return true
	}
	return r.sentAs[name+"="+text]
}

func (r *run) claimOfNewRecord(p *part, record any, isKnownNew bool) []claim {
	var conditions []string
	for _, name := range r.sentFields(record) {
		conditions = append(conditions, r.condition(name, facts.Fields(record)[name]))
	}
	if conditions == nil {
		return nil
	}
	key := `json."` + inString(strings.TrimSuffix(p.At, "[*]")) + "[?" + strings.Join(conditions, " && ") + `]"`
	if isKnownNew && r.survey == nil {
		return []claim{{key, "{ exists = true }", "{ count = 0 }"}}
	}
	return []claim{{key: key, matcher: "{ exists = true }"}}
}

// claimsOfValues is for an answer that was not seen before the task. It takes what the task sent, if the answer is
// the task's own record or the value was new to the server.
func (r *run) claimsOfValues(p *part) (claims []claim) {
	isOwn := r.isOfNewRecord(p.source) || p.source.Before != nil ||
		slices.ContainsFunc(r.vars.declared, func(v *variable) bool { return v.isID && isInAddress(v.value, p.source.URL) })
	isNews := func(text string) bool { return isOwn || r.hearsay.isNew(text, r.began) }
	records := p.source.After.Records(p.Part)
	for _, key := range slices.Sorted(maps.Keys(records)) {
		fields := facts.Fields(records[key])
		names := r.sentFields(records[key])
		if !slices.ContainsFunc(names, func(name string) bool { return isNews(textOf(fields[name])) }) {
			continue
		}
		switch p.Shape {
		case facts.List:
			claims = append(claims, r.claimOfNewRecord(p, records[key], false)...)
		case facts.Record:
			for _, name := range names {
				matcher := r.shownValue(p.source, fields[name], leafOf(name))
				claims = append(claims, claim{key: "json." + tomlKey(name), matcher: matcher})
			}
		case facts.Form:
			for _, name := range where(names, func(name string) bool { return r.vars.byValue[textOf(fields[name])] != nil }) {
				claims = append(claims, claim{key: controlKey(p, name), matcher: r.exactly(fields[name], name)})
			}
		default:
			claims = append(claims, r.claimsInText(p, facts.Change{After: records[key]}, false)...)
		}
	}
	for _, line := range p.source.After.Lines(p.Part) {
		for _, c := range r.claimsInText(p, facts.Change{After: line}, false) {
			if slices.ContainsFunc(r.enteredIn(line), isNews) {
				claims = append(claims, c)
			}
		}
	}
	return claims
}

// enteredIn returns what some text shows of the values that the task's writes carried. A text of several lines
// is looked for line by line.
func (r *run) enteredIn(text string) (values []string) {
	for _, value := range r.entered {
		if hasWord(text, value) {
			values = append(values, value)
		}
	}
	return values
}

// enteredValues are the inputs that the task carried. A HAR has none, so there any text that was new to the server is.
func (r *run) enteredValues() (values []string) {
	const mostValues = 20
	var fields []field
	for _, c := range r.callsIn(task) {
		fields = append(fields, c.fields...)
	}
	for _, m := range r.messages {
		fields = append(fields, m.fields...)
	}
	for _, f := range slices.Backward(fields) {
		text, _ := f.value.(string)
		isContent := f.source != "header" && r.sent[text] && len(text) >= shortestDistinctive
		if f.input != nil {
			text = f.input.text
		} else if !isContent || !r.hearsay.isNew(text, r.began) {
			continue
		}
		for line := range strings.Lines(text) {
			values = append(values, strings.Join(strings.Fields(line), " "))
		}
	}
	values = distinct(where(values, func(value string) bool { return value != "" }))
	return values[:min(len(values), mostValues)]
}

// claimsInText asks for the text of a page to have a value that was entered, or the line that took another's place.
func (r *run) claimsInText(p *part, change facts.Change, isState bool) []claim {
	const edge = `[^\\pL\\pN]`
	wasThere := p.source.Before != nil && p.source.Before.Exists() && !r.isOfNewRecord(p.source)
	text := cellsOf(change.After)
	candidates := r.enteredIn(text)
	isPlainLine := !strings.Contains(text, "[") && change.Kind == facts.Changed && len(facts.BetweenTimes(text)) == 1
	if isPlainLine && (isState || len(candidates) > 0) {
		candidates = append(candidates, text)
	}
	for _, value := range candidates {
		if wasThere && hasWord(wholeText(p.source.Before), value) || strings.Contains(text, "["+value+"]") {
			continue
		}
		expression := r.vars.weave(value, r.placeOfValue(value), regexp.QuoteMeta)
		matcher := `{ matches = "(^|` + edge + `)` + expression + `($|` + edge + `)" }`
		if wasThere {
			return []claim{notBefore("text", matcher)}
		}
		return []claim{{key: "text", matcher: matcher}}
	}
	return nil
}

func (r *run) placeOfValue(value string) string {
	if v := r.vars.declaredAs(value); v != nil {
		return v.place
	}
	return ""
}

// cellsOf is the text of a line, a cell or a row.
func cellsOf(value any) string {
	row, isRow := value.(map[string]any)
	if !isRow {
		return textOf(value)
	}
	var cells []string
	for _, name := range slices.Sorted(maps.Keys(row)) {
		cells = append(cells, textOf(row[name]))
	}
	return strings.Join(cells, " ")
}

func wholeText(reading *facts.Reading) string {
	return strings.Join(reading.Lines(facts.Part{Shape: facts.Lines, At: "body"}), " ")
}

// claimOfAbsence asks for a page to have lost a row that the task named, or a line if the task deleted something.
func (r *run) claimOfAbsence(p *part, change facts.Change) []claim {
	gone := change.Record
	if p.Shape == facts.Lines {
		gone = textOf(change.Before)
	}
	onlyLost := !slices.ContainsFunc(p.Changes, func(c facts.Change) bool { return isReal(c) && c.Kind == facts.Added })
	isTelling := len(gone) >= shortestDistinctive && !strings.Contains(gone, "[") && len(facts.BetweenTimes(gone)) == 1
	if !onlyLost || !isTelling || strings.Contains(wholeText(p.source.After), gone) {
		return nil
	}
	matcher := r.vars.quote(gone, "")
	return []claim{{"text", "{ not = " + matcher + " }", matcher}}
}
