package draft

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/facts"
	"onlooker/policy"
)

// part is one part of a source, with its changes sorted into what a policy asks for and what it cannot.
type part struct {
	*facts.Comparison
	source *facts.Source
	// results are the changes that the task made.
	results []facts.Change
	// stamps are the other changes to the task's records in a list: a time, a revision.
	stamps []facts.Change
	// ignored are the fields, or the patterns of lines, that will differ in any run.
	ignored []string
	// pagesOwn are the keys of the records in a list that the page stores for itself.
	pagesOwn []string
}

// isWorthComparing leaves out an unchanged part that holds no records. Text may hold them, unless a table does.
func (p *part) isWorthComparing() bool {
	hasTable := slices.ContainsFunc(p.source.Parts, func(other *facts.Comparison) bool { return other.Shape == facts.Table })
	mayHoldRecords := !hasTable && len(p.source.After.Lines(p.Part)) > 0
	return len(p.results) > 0 || p.holdsRecords() || mayHoldRecords
}

// holdsRecords is false for text, for the envelope around a list, and for a form with nothing in it, such as a search box.
func (p *part) holdsRecords() bool {
	switch p.Shape {
	case facts.Lines:
		return false
	case facts.Record:
		return len(p.Except) == 0
	case facts.Form:
		fields := slices.Collect(maps.Values(facts.Fields(p.source.After.Records(p.Part)[""])))
		return slices.ContainsFunc(fields, func(value any) bool { return value != "" && value != false })
	}
	return true
}

// comparable returns the parts of a source of which a policy can say all that changed.
func (r *run) comparable(source *facts.Source) (parts []*part) {
	restless := r.restlessPlaces(source)
	for _, comparison := range source.Parts {
		p := &part{Comparison: comparison, source: source, ignored: slices.Clone(comparison.Ignore)}
		p.pagesOwn = r.recordsOfPage(p)
		isExpressible := true
		for _, change := range comparison.Changes {
			if !slices.Contains(p.pagesOwn, change.Record) {
				isExpressible = r.sortChange(p, change, restless[place(change)]) && isExpressible
			}
		}
		if isExpressible {
			parts = append(parts, p)
		}
	}
	return parts
}

// recordsOfPage returns the keys of a JSON list that are the addresses of the page's own writes.
func (r *run) recordsOfPage(p *part) (keys []string) {
	if p.Shape != facts.List {
		return nil
	}
	records := p.source.After.Records(p.Part)
	for _, c := range r.callsIn(own) {
		key := last(c.segments())
		if c.overwrites() && facts.Fields(records[key])[p.Key] == key && !r.isTasksRecord(key) {
			keys = append(keys, key)
		}
	}
	return distinct(keys)
}

// where is the part's path or selector. That of a list passes over the page's own records.
func (p *part) where() string {
	if len(p.pagesOwn) == 0 {
		return p.At
	}
	var conditions []string
	for _, key := range p.pagesOwn {
		conditions = append(conditions, "@"+relativePath(p.Key)+"!="+pathLiteral(key))
	}
	return strings.TrimSuffix(p.At, "[*]") + "[?" + strings.Join(conditions, " && ") + "]"
}

// sortChange files one change. It is false if the change is none of the task's, and cannot be ignored either.
func (r *run) sortChange(p *part, change facts.Change, isRestless bool) bool {
	was, is := textOf(change.Before), textOf(change.After)
	isStamp := change.Kind == facts.Changed && r.isStamp(p, change)
	cameWithSave := change.Noise != facts.Varies && !isRestless
	switch {
	case change.Noise != facts.Varies && r.wasSent(change), !isStamp && !isRestless:
		p.results = append(p.results, change)
	case change.Kind != facts.Changed:
		return false
	case p.Shape == facts.Lines:
		pattern := facts.LinePattern(was, is)
		p.ignored = append(p.ignored, pattern)
		return pattern != ""
	case p.Shape == facts.List && cameWithSave && r.isTasksRecord(change.Record):
		// Ignoring it in every record would hide that another was saved too.
		p.stamps = append(p.stamps, change)
	default:
		p.ignored = append(p.ignored, change.Field)
	}
	return true
}

// isStamp recognises a change that says only that a record was saved: a time, a token, or a revision that went up.
// A time that was empty before, as when an order is shipped, is a result.
func (r *run) isStamp(p *part, change facts.Change) bool {
	was, is := textOf(change.Before), textOf(change.After)
	if p.Shape == facts.Lines {
		return change.Noise != ""
	}
	wasEmpty := change.Before == nil || was == ""
	if change.Noise == facts.Clock && wasEmpty {
		return false
	}
	from, fromErr := strconv.Atoi(was)
	to, toErr := strconv.Atoi(is)
	wentUp := fromErr == nil && toErr == nil && to > from
	isRevision := wentUp && revisionName.MatchString(leafOf(change.Field))
	isToken := r.isNewToken(is) && (wasEmpty || looksRandom(was))
	return change.Noise != "" || isRevision || isToken
}

// isNewToken reports whether the server drew a value at random during the task. One that it had shown before
// is the id of something, such as the user that a record was given to.
func (r *run) isNewToken(text string) bool {
	return looksRandom(text) && r.hearsay.isNew(text, r.began)
}

// wasSent reports whether a change shows a distinctive value that one of the task's writes had.
func (r *run) wasSent(change facts.Change) bool {
	after := textOf(change.After)
	return r.sent[after] && len(after) >= shortestDistinctive && change.After != nil
}

// noteWhatWasSent fills in sent, sentAs and named.
func (r *run) noteWhatWasSent() {
	r.sent, r.sentAs, r.named = map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, c := range r.callsIn(task) {
		for _, segment := range c.segments() {
			r.named[segment] = true
		}
		for _, f := range c.fields {
			text := f.text()
			r.named[text], r.sentAs[f.leaf+"="+text] = true, true
			r.sent[text] = r.sent[text] || !r.varies(c, f)
		}
	}
	for _, m := range r.messages {
		for _, f := range m.fields {
			r.sent[f.text()] = r.sent[f.text()] || f.input != nil
		}
	}
}

func (r *run) isTasksRecord(key string) bool { return r.named[key] }

// comparison writes the readback that says how a part changed, and that the rest of it did not.
func (r *run) comparison(p *part) readback {
	name := ""
	if word := wordInSelector.FindString(p.At); len(p.source.Parts) > 1 && p.Shape != facts.Lines && word != string(p.Shape) {
		name = word
	}
	rb := r.newReadback(p.source, name)
	rb.showsResult, rb.seesTheRest = len(p.results) > 0, true
	rb.lines = append(rb.lines, string(p.Shape)+" = "+r.vars.idsOnly().quote(p.where(), ""))
	if p.Key != "" {
		rb.lines = append(rb.lines, "key = "+policy.Quote(p.Key))
	}
	if len(p.Except) > 0 {
		rb.lines = append(rb.lines, list("except", quoteEach(p.Except)))
	}
	if len(p.ignored) > 0 {
		rb.lines = append(rb.lines, list("ignore", r.ignoredIn(p)))
	}
	noun := string(p.Shape)
	if p.Shape == facts.Lines {
		noun, rb.lines = "text", append(rb.lines, r.lineKeys(p)...)
	} else {
		rb.lines = append(rb.lines, r.recordKeys(p)...)
	}
	switch {
	case rb.showsResult:
		rb.comment = "The result: this changed, and the rest of the " + noun + " did not."
	case len(p.stamps) > 0:
		rb.comment = "No other record of this list was saved."
	default:
		rb.comment = "This " + noun + " is left alone."
	}
	return rb
}

var wordInSelector = regexp.MustCompile(`[A-Za-z]\w+`)

// ignoredIn spells a JSON field as a path, since a bare name would be ignored at any depth.
func (r *run) ignoredIn(p *part) (quoted []string) {
	for _, name := range p.ignored {
		if p.Shape == facts.Record && !strings.HasPrefix(name, "$") {
			name = "$" + pathStep(name)
		}
		quoted = append(quoted, policy.Quote(name))
	}
	return quoted
}

func (r *run) recordKeys(p *part) (lines []string) {
	var added, removed []string
	var changed []facts.Change
	for _, change := range p.results {
		switch change.Kind {
		case facts.Added:
			added = append(added, inline(r.newRecordKeys(p, change.After)))
		case facts.Removed:
			removed = append(removed, r.recordKey(change.Record))
		default:
			changed = append(changed, change)
		}
	}
	for _, record := range groupBy(slices.Concat(changed, p.stamps), func(c facts.Change) string { return c.Record }) {
		var fields []string
		for _, change := range record {
			matcher := r.shownValue(p.source, change.After, r.vars.placeInResult(textOf(change.After), leafOf(change.Field)))
			if slices.ContainsFunc(p.stamps, func(stamp facts.Change) bool { return place(stamp) == place(change) }) {
				matcher = "{ exists = true }"
			}
			fields = append(fields, tomlKey(change.Field)+" = "+matcher)
		}
		key := "changed"
		if p.Key != "" {
			key += "." + r.recordKey(record[0].Record)
		}
		lines = append(lines, key+" = "+inline(fields))
	}
	return slices.Concat(lines, repeatedList("added", added), repeatedList("removed", removed))
}

// repeatedList is list for a key that is left out if it is empty, and whose items may repeat.
func repeatedList(key string, items []string) []string {
	switch len(items) {
	case 0:
		return nil
	case 1:
		return []string{key + " = [" + items[0] + "]"}
	}
	return []string{key + " = [\n  " + strings.Join(items, ",\n  ") + ",\n]"}
}

func (r *run) recordKey(key string) string {
	if v := r.vars.declaredAs(key); v != nil && (v.isID || !v.isShort()) {
		return `"` + v.reference() + `"`
	}
	return policy.Quote(key)
}

var lastWord = regexp.MustCompile(`(\w+)\W*$`)

// leafOf is the last name in a field's path.
func leafOf(name string) string {
	if found := lastWord.FindStringSubmatch(name); found != nil && strings.HasPrefix(name, "$") {
		return found[1]
	}
	return name
}

// newRecordKeys pins a new record's fields, but for its id and what else the server makes anew each time.
func (r *run) newRecordKeys(p *part, record any) (lines []string) {
	fields := facts.Fields(record)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value, leaf := fields[name], leafOf(name)
		text := textOf(value)
		isOwnID := name == p.Key || idName.MatchString(leaf) && !strings.HasSuffix(strings.ToLower(leaf), "_id")
		isNumbered := isOwnID && hasDigit.MatchString(text)
		isMadeAnew := isNumbered || r.isNewToken(text) || r.holdsCapture(text)
		willDiffer := isMadeAnew || p.source.HoldsPresentTime(text) || evidence.HasTag(text)
		wasSent := r.sent[text] && (!isOwnID || len(text) >= shortestDistinctive)
		if !slices.Contains(p.ignored, name) && (wasSent || !willDiffer) {
			lines = append(lines, tomlKey(name)+" = "+r.shownValue(p.source, value, leaf))
		}
	}
	return lines
}

func (r *run) holdsCapture(text string) bool {
	for word := range strings.FieldsFuncSeq(text, isBetweenWords) {
		if r.vars.madeBy(word) != nil && (word != text || len(word) >= shortestDistinctive) {
			return true
		}
	}
	return false
}

// shownValue writes the matcher for a value that a read showed. It leaves room for the time of day and for new ids.
func (r *run) shownValue(source *facts.Source, value any, leaf string) string {
	text, isText := value.(string)
	hasTime := source.HoldsPresentTime(textOf(value)) && !r.sent[textOf(value)]
	hasUnknownPart := isText && (evidence.HasTag(text) || r.holdsCapture(text))
	switch {
	case value == nil:
		return "{ not = { null = false } }" // it is null, or no longer there
	case hasTime && !isText:
		return "{ null = false }"
	case hasTime || hasUnknownPart:
		pieces := facts.BetweenTimes(text)
		if !hasTime {
			pieces = r.steadyPieces(text)
		}
		for i, piece := range pieces {
			pieces[i] = r.vars.weave(piece, "", r.expressionWithAnyID)
		}
		return `{ matches = "(?s)^` + strings.Join(pieces, ".+") + `$" }`
	case r.vars.madeBy(textOf(value)) != nil:
		return r.withoutVariables().exactly(value, leaf)
	}
	return r.exactly(value, leaf)
}

var wordOrGap = regexp.MustCompile(`[\pL\pN]+|[^\pL\pN]+`)

func (r *run) expressionWithAnyID(text string) string {
	return wordOrGap.ReplaceAllStringFunc(text, func(part string) string {
		if r.vars.madeBy(part) != nil {
			return `\w+`
		}
		return regexp.QuoteMeta(part)
	})
}

// lineKeys say which lines came and went.
func (r *run) lineKeys(p *part) []string {
	var added, removed []string
	for _, change := range p.results {
		// A line that names its record, before and after, needs nothing else to place it.
		under := change.Record
		namesRecord := slices.ContainsFunc(r.vars.declared, func(v *variable) bool {
			return !v.isShort() && hasWord(textOf(change.Before), v.value) && hasWord(textOf(change.After), v.value)
		})
		if namesRecord || len(facts.BetweenTimes(under)) > 1 {
			under = ""
		}
		if change.Before != nil {
			removed = append(removed, r.lineEntry(r.shownValue(p.source, change.Before, ""), under))
		}
		if change.After != nil {
			added = append(added, r.lineEntry(r.withTypedIn(change).shownValue(p.source, change.After, ""), under))
		}
	}
	return slices.Concat(repeatedList("removed", removed), repeatedList("added", added))
}

// withTypedIn is the run as it writes a new line. There even a common word or a small number is taken for the
// one that was typed, if the line has it just once and did not have it before.
func (r *run) withTypedIn(change facts.Change) *run {
	forLine := *r
	forLine.vars = &variables{byValue: r.vars.byValue}
	for _, declared := range r.vars.declared {
		v := *declared
		isNewHere := strings.Count(textOf(change.After), v.value) == 1 && !hasWord(textOf(change.Before), v.value)
		v.isExpected = isNewHere && !v.isID && !v.signsIn
		forLine.vars.declared = append(forLine.vars.declared, &v)
	}
	return &forLine
}

func (r *run) lineEntry(matcher, under string) string {
	switch {
	case under != "":
		return inline([]string{"line = " + matcher, "under = " + r.vars.quote(under, "")})
	case strings.HasPrefix(matcher, "{"):
		return inline([]string{"line = " + matcher})
	}
	return matcher
}
