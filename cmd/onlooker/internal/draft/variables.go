package draft

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"onlooker/internal/evidence"
	"onlooker/internal/facts"
	"onlooker/internal/webtext"
	"onlooker/policy"
)

// variable is a value that a user may want to change, or one that is captured anew in each run.
type variable struct {
	name, value string
	// place is where it was found: the name of a field, or the segment before it in a path. A common value is
	// replaced only in such a place, since the same word or digits elsewhere may mean something else.
	place string
	// isID tells a record's id from a value that was typed.
	isID bool
	// signsIn marks the name of the user.
	signsIn bool
	// isExpected marks a common value in a text that is known to show it.
	isExpected bool
	// capture is nil for a variable of [vars].
	capture *capture
}

func (v *variable) reference() string { return "${" + v.name + "}" }

// isKnownInPolicy is false for an id that one of the page's own writes made, since no check captures it.
func (v *variable) isKnownInPolicy() bool { return v.capture == nil || v.capture.by.role == task }

func (v *variable) isShort() bool { return len(v.value) < shortestDistinctive }

var oneWord = regexp.MustCompile(`^\pL+$`)

func (v *variable) isCommon() bool {
	return !v.isExpected && (v.isShort() || oneWord.MatchString(v.value))
}

// variables are those of one policy.
type variables struct {
	declared []*variable
	byValue  map[string]*variable
}

// mostVariables keeps [vars] short. A run with more values than this has the rest written out.
const mostVariables = 12

var (
	hasDigit   = regexp.MustCompile(`\d`)
	apiVersion = regexp.MustCompile(`^v\d+([a-z]+\d*|\.\d+)?$`)
)

// findVariables makes variables of the ids of the task's records, and of what was typed.
func (r *run) findVariables() {
	r.vars = &variables{byValue: map[string]*variable{}}
	for _, c := range r.calls {
		c.captures = nil
	}
	for i := range r.origins {
		r.names.take("", originName(i), "")
	}
	r.findCaptures()
	r.promoteCreators()
	keys := r.changedKeys()
	for _, c := range r.callsIn(task) {
		segments := c.segments()
		for i, segment := range segments {
			isNumbered := hasDigit.MatchString(segment) && !apiVersion.MatchString(segment)
			isID := isNumbered || keys[segment]
			if i > 0 && isID && !r.isNow(segment) {
				r.declare("id", &variable{value: segment, place: segments[i-1], isID: true})
			}
		}
		for _, f := range c.fields {
			isKey := keys[f.text()] && len(f.text()) >= shortestDistinctive
			isID := isKey || f.isNamedAsID() && hasDigit.MatchString(f.text())
			if _, isList := f.value.([]any); isID && !isList && !r.varies(c, f) {
				r.declare(f.leaf, &variable{value: f.text(), place: f.leaf, isID: true})
			}
		}
	}
	for _, c := range r.callsIn(task) {
		r.declareTyped(c.fields)
	}
	for _, m := range r.messages {
		r.declareTyped(m.fields)
	}
	r.declareKeys()
	for _, c := range r.callsIn(signIn) {
		if typed := where(c.fields, func(f field) bool { return f.input != nil }); len(typed) > 0 {
			r.declare("signs in as", &variable{value: typed[0].text(), place: typed[0].leaf, signsIn: true})
		}
	}
}

// declareKeys adds the key of a record that is the only one to have changed in its list or table.
func (r *run) declareKeys() {
	for _, source := range r.sources() {
		for _, part := range source.Parts {
			changed := groupBy(where(part.Changes, isReal), func(change facts.Change) string { return change.Record })
			if part.Key != "" && len(changed) == 1 && changed[0][0].Kind != facts.Added {
				r.declare(part.Key, &variable{value: changed[0][0].Record, place: part.Key, isID: true})
			}
		}
	}
}

func (r *run) declareTyped(fields []field) {
	for _, f := range fields {
		switch {
		case f.input == nil:
		case strings.TrimSpace(f.text()) == f.input.text && len(f.leaf) > 2:
			r.declare(f.leaf, &variable{value: f.text(), place: f.leaf})
		case strings.Contains(f.text(), f.input.text):
			r.declare(f.input.Action.Target, &variable{value: f.input.text, place: f.leaf})
		}
	}
}

func (r *run) declare(name string, v *variable) {
	isPlainText := utf8.ValidString(v.value) && !evidence.HasTag(v.value)
	isUsable := isPlainText && v.value != "" && len(v.value) <= longestValue
	wouldSplitPath := v.isID && strings.Contains(v.value, "/")
	isNew := r.vars.byValue[v.value] == nil && len(r.vars.declared) < mostVariables
	if !isUsable || !isNew || wouldSplitPath {
		return
	}
	v.name = r.inherited[v.value]
	if r.inherited == nil {
		v.name = r.names.take("", name, "value")
	}
	if v.name != "" {
		r.vars.declared, r.vars.byValue[v.value] = append(r.vars.declared, v), v
	}
}

func originName(i int) string {
	if i == 0 {
		return "base"
	}
	return fmt.Sprint("base", i+1)
}

// whole returns the variable that is all of a value in some place, or nil.
func (all *variables) whole(value, place string) *variable {
	v := all.byValue[value]
	if v == nil {
		return nil
	}
	isNewID := v.capture != nil && idName.MatchString(place)
	isSamePlace := isNewID || strings.EqualFold(place, v.place)
	if v.isCommon() && !isSamePlace {
		return nil
	}
	return v
}

// declaredAs returns the variable of [vars] that has a value, or nil.
func (all *variables) declaredAs(value string) *variable {
	if v := all.byValue[value]; v != nil && v.capture == nil {
		return v
	}
	return nil
}

// placeInResult takes a field that came to hold a typed word for the place of that word, whatever it is called.
func (all *variables) placeInResult(value, name string) string {
	v := all.declaredAs(value)
	if v == nil || v.isShort() || v.isID {
		return name
	}
	return v.place
}

// idsOnly are the ids of [vars], for finding them inside a longer name.
func (all *variables) idsOnly() *variables {
	return &variables{declared: where(all.declared, func(v *variable) bool { return v.isID })}
}

// weave writes some text for the inside of a TOML string, with variables in the place of their values.
// escape is applied to the rest.
func (all *variables) weave(text, place string, escape func(string) string) string {
	if v := all.whole(text, place); v != nil {
		return v.reference()
	}
	longestFirst := slices.SortedStableFunc(slices.Values(all.declared), func(a, b *variable) int {
		return cmp.Compare(len(b.value), len(a.value))
	})
	for _, v := range longestFirst {
		at := indexWord(text, v.value)
		// A $ just before a reference would turn it into plain text.
		isFound := at >= 0 && !strings.HasSuffix(text[:at], "$")
		if isFound && !v.isCommon() && !v.signsIn {
			return all.weave(text[:at], "", escape) + v.reference() + all.weave(text[at+len(v.value):], "", escape)
		}
	}
	return inString(escape(text))
}

func asItIs(text string) string { return text }

func (all *variables) quote(text, place string) string {
	return `"` + all.weave(text, place, asItIs) + `"`
}

// longestValue is the most that a policy spells out. Of a longer value it has the digest.
const longestValue = 1000

// exactly writes the matcher for one value, of a field in some place.
func (r *run) exactly(value any, place string) string {
	text := textOf(value)
	if v := r.vars.whole(text, place); v != nil {
		return `"` + v.reference() + `"`
	}
	switch v := value.(type) {
	case nil:
		return "{ null = true }"
	case bool:
		return text
	case json.Number:
		if fitsTOML(v) {
			return text
		}
		return "{ number = " + policy.Quote(text) + " }"
	case string:
		return r.exactText(v, place)
	case []any:
		if len(text) <= longestValue && !slices.ContainsFunc(v, needsOperator) {
			items := make([]string, len(v))
			for i, item := range v {
				items[i] = r.exactly(item, place)
			}
			return "[" + strings.Join(items, ", ") + "]"
		}
	}
	if text == "{}" {
		return "{ length = 0 }"
	}
	return r.byDigest(text)
}

func needsOperator(item any) bool {
	switch v := item.(type) {
	case string:
		return evidence.HasTag(v) || timeInText.MatchString(v) || !utf8.ValidString(v)
	case json.Number:
		return !fitsTOML(v)
	case bool:
		return false
	}
	return true
}

func (r *run) byDigest(text string) string {
	if evidence.HasTag(text) {
		return "{ exists = true }"
	}
	return "{ sha256 = " + policy.Quote(evidence.Digest([]byte(text))) + " }"
}

// exactText leaves room for the secrets and the times of day inside a text.
func (r *run) exactText(text, place string) string {
	pieces := r.steadyPieces(text)
	switch {
	case len(pieces) > 1 && utf8.ValidString(text):
		for i, piece := range pieces {
			pieces[i] = r.vars.weave(piece, "", regexp.QuoteMeta)
		}
		return `{ matches = "(?s)^` + strings.Join(pieces, ".*") + `$" }`
	case len(text) > longestValue || !utf8.ValidString(text):
		return r.byDigest(text)
	}
	return r.vars.quote(text, place)
}

// steadyPieces cuts the secrets and the times of day out of a text.
func (r *run) steadyPieces(text string) (pieces []string) {
	for i, plain := range evidence.SplitTags(text) {
		if isTag := i%2 == 1; isTag {
			continue
		}
		from := 0
		for _, span := range timeInText.FindAllStringIndex(plain, -1) {
			if found := plain[span[0]:span[1]]; r.isNow(found) && r.vars.byValue[found] == nil {
				pieces, from = append(pieces, plain[from:span[0]]), span[1]
			}
		}
		pieces = append(pieces, plain[from:])
	}
	return pieces
}

// originPrefix starts an address that is not on the first origin.
func (r *run) originPrefix(u webtext.URL) string {
	if i := slices.Index(r.origins, u.Origin); i > 0 {
		return r.originReference(i)
	}
	return ""
}

func (r *run) originReference(i int) string {
	if r.inherited == nil {
		return "${" + originName(i) + "}"
	}
	if name := r.inherited[r.origins[i]]; name != "" {
		return "${" + name + "}"
	}
	return inString(r.origins[i])
}

// tomlValue writes JSON as TOML. A member that is null is left out, since TOML has no null.
func (r *run) tomlValue(value any, place string) string {
	var items []string
	switch v := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if v[name] != nil {
				items = append(items, tomlKey(name)+" = "+r.tomlValue(v[name], name))
			}
		}
		return inline(items)
	case []any:
		for _, item := range v {
			items = append(items, r.tomlValue(item, place))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case string:
		if id := r.vars.whole(v, place); id != nil && id.isID {
			return `"` + id.reference() + `"`
		}
		return policy.Quote(v)
	case json.Number:
		if id := r.vars.whole(string(v), place); id != nil && id.isID {
			return `{ "$number" = "` + id.reference() + `" }`
		}
	}
	return textOf(value)
}
