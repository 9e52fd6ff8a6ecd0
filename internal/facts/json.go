package facts

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"onlooker/internal/evidence"
)

var (
	plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	inQuotes  = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

	// keyNames are what a record's key tends to be called, the likeliest first.
	keyNames = []*regexp.Regexp{
		regexp.MustCompile(`(?i)^(\$\.node\.)?(_?id|uuid|guid|pk|#)$`),
		regexp.MustCompile(`(?i)^(key|slug|sku|number|no\.?|code|username|login)$`),
		regexp.MustCompile(`(?i)^(name|title|path)$`),
		regexp.MustCompile(`([_ -](?i:id)|[a-z]I[dD])$`),
	}
)

// step is the step of a JSON path that leads to a member.
func step(name string) string {
	if plainName.MatchString(name) {
		return "." + name
	}
	return "['" + inQuotes.Replace(name) + "']"
}

// fieldName spells a member of a record as a policy does: by its name, unless that could be taken for a path.
func fieldName(name string) string {
	if name == "" || strings.HasPrefix(name, "$") {
		return "$" + step(name)
	}
	return name
}

// jsonParts returns each list that has a key, and then the rest of the document.
func jsonParts(documents []any) []Part {
	var parts []Part
	rest := Part{Shape: Record, At: "$"}
	for _, path := range slices.Sorted(maps.Keys(arraysIn(documents[0], "$"))) {
		var lists [][]any
		for _, document := range documents {
			if list, has := arraysIn(document, "$")[path]; has {
				lists = append(lists, list)
			}
		}
		if key := listKey(lists); key != "" && len(lists) == len(documents) {
			parts, rest.Except = append(parts, Part{Shape: List, At: path + "[*]", Key: key}), append(rest.Except, path)
		}
	}
	if slices.Contains(rest.Except, "$") {
		return parts
	}
	return append(parts, rest)
}

// arraysIn finds, by path, the arrays that are not inside another.
func arraysIn(value any, path string) map[string][]any {
	arrays := map[string][]any{}
	switch v := value.(type) {
	case []any:
		arrays[path] = v
	case map[string]any:
		for name, inner := range v {
			maps.Copy(arrays, arraysIn(inner, path+step(name)))
		}
	}
	return arrays
}

func listAt(document any, at string) []any {
	return arraysIn(document, "$")[strings.TrimSuffix(at, "[*]")]
}

func withoutLists(value any, path string, lists []string) any {
	object, isObject := value.(map[string]any)
	if !isObject {
		return value
	}
	rest := map[string]any{}
	for name, inner := range object {
		if at := path + step(name); !slices.Contains(lists, at) {
			rest[name] = withoutLists(inner, at, lists)
		}
	}
	return rest
}

// nodeID is where a GraphQL connection keeps the key of each edge.
const nodeID = "$.node.id"

// listKey chooses the field that tells the records of a JSON list apart, or returns "".
func listKey(lists [][]any) string {
	records := slices.Concat(lists...)
	if len(records) == 0 {
		return ""
	}
	first, _ := records[0].(map[string]any)
	names := []string{nodeID}
	for _, name := range slices.Sorted(maps.Keys(first)) {
		names = append(names, fieldName(name))
	}
	return chooseKey(names, lists, false)
}

// chooseKey chooses among the fields whose values are unique in each list. If none has the name of a key,
// orFirst says to take the first.
func chooseKey(names []string, lists [][]any, orFirst bool) string {
	unique := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(lists, func(list []any) bool { return len(keyed(list, name)) != len(list) })
	})
	for _, likely := range keyNames {
		if i := slices.IndexFunc(unique, likely.MatchString); i >= 0 {
			return unique[i]
		}
	}
	if orFirst && len(unique) > 0 {
		return unique[0]
	}
	return ""
}

// keyed leaves out the records that have no such key.
func keyed(list []any, key string) map[string]any {
	records := map[string]any{}
	for _, record := range list {
		if text := keyOf(record, key); text != "" && !evidence.HasTag(text) {
			records[text] = record
		}
	}
	return records
}

func keyOf(record any, key string) string {
	object, _ := record.(map[string]any)
	if key == nodeID {
		return keyOf(object["node"], "id")
	}
	switch value := object[key].(type) {
	case string:
		return value
	case json.Number:
		return value.String()
	}
	return ""
}

// Fields flattens a record. Each name is spelled as in a policy: "status", or "$.address.city".
// An array that holds no objects is one field.
func Fields(record any) map[string]any {
	fields := map[string]any{}
	var add func(value any, path, name string)
	add = func(value any, path, name string) {
		object, _ := value.(map[string]any)
		array, _ := value.([]any)
		switch {
		case len(object) > 0:
			for member, inner := range object {
				innerName := path + step(member)
				if path == "$" {
					innerName = fieldName(member)
				}
				add(inner, path+step(member), innerName)
			}
		case slices.ContainsFunc(array, isObject):
			for i, item := range array {
				at := path + "[" + strconv.Itoa(i) + "]"
				add(item, at, at)
			}
		case path != "$" || object == nil:
			fields[name] = value
		}
	}
	add(record, "$", "$")
	return fields
}

func isObject(value any) bool {
	_, is := value.(map[string]any)
	return is
}
