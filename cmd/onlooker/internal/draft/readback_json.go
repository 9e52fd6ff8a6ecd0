package draft

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy"
)

func (v *view) jsonKeys() (keys []string) {
	was := map[string]string{}
	if documents, err := webtext.ParseJSON(v.was); err == nil {
		for _, f := range leaves(documents[0]) {
			key, _ := v.stableKey(f)
			was[key] = f.text
		}
	}
	present, formerly := map[string]bool{}, v.formerFields()
	for _, f := range leaves(v.document[0]) {
		key, identified := v.stableKey(f)
		present[key] = true
		ofRecord := identified && (v.own || key != f.key)
		old, existed := was[key]
		existed = existed && identified
		if !existed && ofRecord {
			old, existed = formerly[f.name]
		}
		value, matcher := v.writtenIn(f)
		// A field that the server changed by itself is pinned only if it is a plain word, and not a time or a total.
		plain := f.pinnable() && !f.names() && !digits.MatchString(f.text)
		isNew := value != "" && (v.fresh || v.unheardOf(value))
		placeIsKnown := identified && (existed || strings.Contains(key, "${"))
		hadAValue := existed && ofRecord
		switch {
		case evidence.HasTag(f.text), existed && old == f.text:
		case identified && isNew, value != "" && placeIsKnown:
			keys = append(keys, key+" = "+matcher)
		case isNew:
			keys = append(keys, f.must(matcher))
		case value == "" && hadAValue && plain:
			keys = append(keys, key+" = "+f.literal())
		}
	}
	for _, key := range slices.Sorted(maps.Keys(was)) { // the record has left a list
		leftList := strings.Contains(key, "[?") && !present[key] && slices.Contains(v.ids, was[key])
		if leftList && len(keys) == 0 {
			keys = append(keys, key+" = { count = 0 }")
		}
	}
	keys = distinctKeys(keys)
	return keys[:min(len(keys), mostReadbackKeys)]
}

// writtenIn returns the written value that a field shows, and the matcher for it.
func (v *view) writtenIn(f field) (value, matcher string) {
	const distinctive = 4 // a shorter value counts only under the name that it was sent with
	sentAs := func(w *write) bool {
		return slices.ContainsFunc(w.fields, func(sent field) bool { return sent.name == f.name })
	}
	for _, value := range v.values {
		switch {
		case len(value) < distinctive && !slices.ContainsFunc(v.tasks, sentAs):
		case f.text == value:
			return value, f.literal()
		case !f.short() && strings.Contains(f.text, value):
			return value, "{ contains = " + policy.Quote(value) + " }"
		}
	}
	return "", ""
}

// formerFields are the fields of the task's record as any answer showed them before the task.
func (v *view) formerFields() map[string]string {
	fields := map[string]string{}
	for _, x := range v.earlierAnswers() {
		if documents, err := webtext.ParseJSON(v.text(x.ResponseBody())); err == nil {
			for _, f := range leaves(documents[0]) {
				if v.recordID(f.parent) != "" {
					fields[f.name] = f.text
				}
			}
		}
	}
	return fields
}

// recordID returns the member by which an object is the task's record, or "".
func (v *view) recordID(object map[string]any) string {
	for _, name := range []string{"id", "_id", "ID", "uuid", "pk", "key", "slug", "sku", "number", "no", "title", "name"} {
		if value, has := object[name]; has && slices.Contains(v.ids, fmt.Sprint(value)) {
			return name
		}
	}
	_, hasID := object["id"] // then any other id in it is another record's
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if !hasID && (field{name: name}).names() && slices.Contains(v.ids, fmt.Sprint(object[name])) {
			return name
		}
	}
	return ""
}

var lastIndex = regexp.MustCompile(`\[\d+\]$`)

// stableKey names a value without its position in a list, which may change: by its record's id if
// that is the task's, and else by a wildcard.
func (v *view) stableKey(f field) (key string, identified bool) {
	if !anyIndex.MatchString(f.path) {
		return f.key, true
	}
	if name := v.recordID(f.parent); name != "" && lastIndex.MatchString(f.parentPath) {
		id := fmt.Sprint(f.parent[name])
		literal := v.repeatable(id, id, v.x.Sent)
		if _, isString := f.parent[name].(string); isString && literal == id {
			literal = inString(pathLiteral(id))
		} else if isString && literal != "" {
			literal = "'" + literal + "'"
		}
		if list := anyIndex.ReplaceAllString(lastIndex.ReplaceAllString(f.parentPath, ""), "[*]"); literal != "" {
			id, member := inString(pathStep(name)), inString(pathStep(f.name))
			return fmt.Sprintf(`json."%s[?@%s==%s]%s"`, inString(list), id, literal, member), true
		}
	}
	return anyIndex.ReplaceAllString(f.key, "[*]"), false
}
