package draft

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

// field is one value of a request, a message or an answer.
type field struct {
	// source is query, form, json, header or body.
	source string
	// name is how a policy finds it there: a name, or a JSON path. member is the top-level name that it is under.
	name, member string
	// leaf is its own name, such as city in $.address.city.
	leaf string
	// value is a JSON value. That of a repeated field is the list of its texts.
	value  any
	inList bool
	// input is what the agent entered, if the field carries that.
	input *input
}

// id is the field's name as other_fields lists it.
func (f field) id() string { return strings.TrimSuffix(f.source+"."+f.name, ".") }

// key is the field's name as a key of a check.
func (f field) key() string {
	if f.source == "body" {
		return f.source
	}
	return f.source + "." + tomlKey(f.name)
}

func (f field) text() string { return textOf(f.value) }

// textOf is a string as it is, and any other value as JSON.
func textOf(value any) string {
	if text, isText := value.(string); isText {
		return text
	}
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

var (
	plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	wordLike  = regexp.MustCompile(`^[A-Za-z_][\w.:/-]{0,63}$`)
	idName    = regexp.MustCompile(`(?i:^(_?id|pk|key|slug|sku|uuid|number|no)$|[\W_](id|uuid)s?\]?$)|[a-z]I[dD]s?$`)
)

// isWord reports whether the value could name an operation or a state, as "notes.delete" and true do.
func (f field) isWord() bool {
	_, isFlag := f.value.(bool)
	text, _ := f.value.(string)
	return isFlag || wordLike.MatchString(text) && !evidence.HasTag(text)
}

// isNamedAsID only ever makes a policy more general or more exact. No value is left unchecked because of it.
func (f field) isNamedAsID() bool { return idName.MatchString(f.leaf) }

// pairFields leaves out the names that differ every time, as other_fields does.
func pairFields(source string, pairs []webtext.Pair) (fields []field) {
	for _, same := range groupBy(pairs, func(p webtext.Pair) string { return p.Name }) {
		name := same[0].Name
		if evidence.HasTag(name) || defeatsCaches(same[0]) {
			continue
		}
		var values []any
		for _, p := range same {
			if source == "form" { // browsers send each line break as CRLF, and the judge reads it as \n
				p.Value = strings.ReplaceAll(p.Value, "\r\n", "\n")
			}
			values = append(values, p.Value)
		}
		f := field{source: source, name: name, member: name, leaf: name, value: values}
		if len(values) == 1 {
			f.value = values[0]
		}
		fields = append(fields, f)
	}
	return fields
}

var bareTime = regexp.MustCompile(`^[\d.]{10,}$`)

func defeatsCaches(p webtext.Pair) bool { return p.Value == "" && bareTime.MatchString(p.Name) }

// jsonFields takes a document apart. A list of plain values stays one field.
func jsonFields(document any) (fields []field) {
	var walk func(f field, path string)
	walk = func(f field, path string) {
		object, _ := f.value.(map[string]any)
		items, _ := f.value.([]any)
		isTop := path == "$"
		switch {
		case len(object) > 0:
			for _, name := range slices.Sorted(maps.Keys(object)) {
				inner := f
				inner.name, inner.leaf, inner.value = path+pathStep(name), name, object[name]
				if isTop {
					inner.name, inner.member = memberName(name), memberName(name)
				}
				walk(inner, path+pathStep(name))
			}
		case len(items) > 0 && (isTop || !arePlain(items)):
			for i, item := range items {
				inner := f
				inner.name, inner.value, inner.inList = fmt.Sprintf("%s[%d]", path, i), item, true
				if isTop {
					inner.member = inner.name
				}
				walk(inner, inner.name)
			}
		case !isTop || object == nil:
			fields = append(fields, f)
		}
	}
	walk(field{source: "json", name: "$", member: "$", value: document}, "$")
	return fields
}

// arePlain reports whether TOML can hold a list just as it is.
func arePlain(items []any) bool {
	return !slices.ContainsFunc(items, func(item any) bool {
		switch v := item.(type) {
		case string:
			return evidence.HasTag(v) || looksRandom(v)
		case json.Number:
			return !fitsTOML(v)
		}
		return true
	})
}

// memberName is how a policy names a top-level member: by its name, unless that could be taken for a path.
func memberName(name string) string {
	if name == "" || strings.HasPrefix(name, "$") {
		return "$" + pathStep(name)
	}
	return name
}

func pathStep(name string) string {
	if plainName.MatchString(name) {
		return "." + name
	}
	return "[" + pathLiteral(name) + "]"
}

func pathLiteral(text string) string {
	encoded, _ := json.Marshal(text)
	return "'" + strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`).Replace(string(encoded[1:len(encoded)-1])) + "'"
}

// parseJSON returns nil for what is not JSON.
func parseJSON(text []byte) any {
	documents, err := webtext.ParseJSON(text)
	if err != nil {
		return nil
	}
	return documents[0]
}
