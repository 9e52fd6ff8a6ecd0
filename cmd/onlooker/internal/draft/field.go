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
	"onlooker/policy"
)

// field is one value of a request or of a JSON answer.
type field struct {
	key      string // as a policy writes it: form."do[save]"
	name     string // its last word
	text     string
	isString bool
	// operation marks a GraphQL document, whose text is then just the name of its mutation.
	operation bool
	path      string // in its JSON document, if it is in one
	// parent is the JSON object that holds it, at the path parentPath.
	parent     map[string]any
	parentPath string
}

var (
	bareKey  = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)
	plainKey = regexp.MustCompile(`^[A-Za-z_]\w*$`)

	mutation       = regexp.MustCompile(`^\s*mutation\b[^{]*\{\s*(?:\w+\s*:\s*)?(\w+)`)
	inlineArgument = regexp.MustCompile(`"|:\s*\d`)
)

func tomlKey(source, name string) string {
	if bareKey.MatchString(name) {
		return source + "." + name
	}
	return source + "." + policy.Quote(name)
}

func (r *run) fieldsOf(x *evidence.Exchange) []field {
	var fields []field
	add := func(source string, pairs []webtext.Pair) {
		count := map[string]int{}
		for _, p := range pairs {
			count[p.Name]++
		}
		for _, p := range pairs {
			if count[p.Name] == 1 && !evidence.HasTag(p.Name) && !timestamp.MatchString(p.Name) {
				text := strings.ReplaceAll(p.Value, "\r\n", "\n")
				fields = append(fields, field{key: tomlKey(source, p.Name), name: p.Name, text: text, isString: true})
			}
		}
	}
	if data, missing := x.RequestBody().Load(r.bodies); missing == "" {
		if documents, err := webtext.ParseJSON(r.text(x.RequestBody())); err == nil {
			fields = leaves(documents[0])
			for i, f := range fields {
				m := mutation.FindStringSubmatch(f.text)
				if f.key == "json.query" && m != nil && !inlineArgument.MatchString(f.text) {
					fields[i].text, fields[i].operation = m[1], true
				}
			}
		} else if pairs, err := webtext.ParseForm(data, x.RequestBody().Type, x.Charset); err == nil {
			add("form", pairs)
		}
	}
	add("query", webtext.ParseQuery(x.URL.Query, x.Charset))
	return fields
}

func pathStep(name string) string {
	if plainKey.MatchString(name) {
		return "." + name
	}
	return "[" + pathLiteral(name) + "]"
}

func pathLiteral(text string) string {
	encoded, _ := json.Marshal(text)
	return "'" + strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`).Replace(string(encoded[1:len(encoded)-1])) + "'"
}

// leaves lists the texts, numbers and booleans of a JSON value.
func leaves(document any) []field {
	const most = 20000
	var fields []field
	var walk func(value any, path, name string, parent map[string]any, parentPath string)
	walk = func(value any, path, name string, parent map[string]any, parentPath string) {
		switch v := value.(type) {
		case nil:
		case map[string]any:
			for _, member := range slices.Sorted(maps.Keys(v)) {
				walk(v[member], path+pathStep(member), member, v, path)
			}
		case []any:
			for i, item := range v {
				walk(item, fmt.Sprintf("%s[%d]", path, i), name, nil, "")
			}
		default:
			key := tomlKey("json", path)
			if parentPath == "$" && !strings.HasPrefix(name, "$") {
				key = tomlKey("json", name)
			}
			if _, isString := v.(string); len(fields) < most && !evidence.HasTag(path) {
				fields = append(fields, field{
					key: key, name: name, text: fmt.Sprint(v), isString: isString,
					path: path, parent: parent, parentPath: parentPath,
				})
			}
		}
	}
	walk(document, "$", "", nil, "")
	return fields
}

var (
	timestamp    = regexp.MustCompile(`^(1\d{9}(\d{3})?(\.\d+)?|20\d{12}(\d{3})?|0\.\d{8,})$|\d{4}-\d\d-\d\d[T ]\d\d:\d\d`)
	changingName = regexp.MustCompile(`(?i)(^|[\W_])(at|ts|time|timestamp|date|rev|revision|version|etag|nonce|modified|` +
		`created|updated|rand|r|t|_|seq|sequence|counter|cursor|since|elapsed|duration|ms|hash|checksum|signature)$` +
		`|(?-i:[a-z](At|Time|Version|Ms))$|^_$|csrf|xsrf|token|idempoten|viewstate` +
		`|^(old|prev|previous|original)([\W_]|(?-i:[A-Z]))`)
	oneUseName = regexp.MustCompile(
		`(?i)session|request|client|form|build|trace|^tab[\W_]?id|device|mutation|correlation|submission|transaction`)
	uuid        = regexp.MustCompile(`(?i)^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$`)
	tokenLike   = regexp.MustCompile(`^[\w+/=.-]{16,}$`)
	mixed       = regexp.MustCompile(`\d[A-Za-z]|[A-Za-z]\d`)
	idName      = regexp.MustCompile(`(?i:^(id|pk|key|slug|sku|uuid|number|no)$|[\W_](id|uuid)\]?$)|[a-z]I[dD]$`)
	commandName = regexp.MustCompile(
		`(?i)^(do|action|op|operation(name)?|call|cmd|command|_?method|intent|commit|submit|mode)(\W|$)`)
)

func isRandom(text string) bool {
	const switches = 3
	return uuid.MatchString(text) || tokenLike.MatchString(text) && len(mixed.FindAllStringIndex(text, switches)) == switches
}

var scrambled = regexp.MustCompile(`^[\w-]{6,}$`)

// madeUp reports whether a value looks drawn at random and had not come from the server, so the page made it.
func (r *run) madeUp(text string, at uint64) bool {
	const switches = 2
	isScrambled := scrambled.MatchString(text) && len(mixed.FindAllStringIndex(text, switches)) == switches
	random := isRandom(text) || timestamp.MatchString(text) || isScrambled
	for _, w := range r.writes {
		if random && w.mentions(text) {
			at = min(at, w.Sent)
		}
	}
	return random && !slices.Contains(r.typed, text) && !r.knownBefore(text, at)
}

// volatile means that it will be different next time: a token, a time or a revision.
func (f field) volatile() bool {
	changingValue := evidence.HasTag(f.text) || timestamp.MatchString(f.text) || isRandom(f.text)
	return changingValue || changingName.MatchString(f.name)
}

// pinnable reports whether a policy can expect the very same value next time.
func (f field) pinnable() bool { return f.text != "" && f.short() && !f.volatile() }

// isContent reports whether the field is text in a body that is neither an id nor a command.
func (f field) isContent() bool {
	steersRequest := f.names() || f.commands() || f.inQuery()
	return f.isString && !steersRequest
}

func (f field) isGraphQLQuery() bool {
	return f.key == "json.query" && graphQLQuery.MatchString(f.text)
}

func (f field) short() bool    { return len(f.text) <= 80 && !strings.Contains(f.text, "\n") }
func (f field) inQuery() bool  { return strings.HasPrefix(f.key, "query.") }
func (f field) names() bool    { return idName.MatchString(f.name) }
func (f field) commands() bool { return f.operation || commandName.MatchString(f.name) }

var anyIndex = regexp.MustCompile(`\[\d+\]`)

// must writes the line by which a field has to satisfy a matcher, wherever in a list it stands.
func (f field) must(matcher string) string {
	indexes := anyIndex.FindAllStringIndex(f.path, -1)
	switch {
	case indexes == nil:
		return f.key + " = " + matcher
	case matcher != f.literal() || strings.HasPrefix(matcher, "{"):
		return anyIndex.ReplaceAllString(f.key, "[*]") + " = { any = " + matcher + " }"
	}
	// A filter gives each item a key of its own, and a table can have a key only once.
	last, value := indexes[len(indexes)-1], f.text
	if f.isString {
		value = pathLiteral(value)
	}
	path := anyIndex.ReplaceAllString(f.path[:last[0]], "[*]") + "[?@" + f.path[last[1]:] + "==" + value + "]"
	return tomlKey("json", path) + " = { exists = true }"
}

// distinctKeys keeps the first line for each key.
func distinctKeys(lines []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(lines, func(line string) bool {
		key := lineKey.FindString(line)
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}

var lineKey = regexp.MustCompile(`^([^" ]|"(\\.|[^"\\])*")*`)

// literal writes the value in TOML, with its type.
func (f field) literal() string {
	switch {
	case f.operation:
		return "{ contains = " + policy.Quote(f.text) + " }"
	case f.isString:
		return policy.Quote(f.text)
	case len(f.text) > 15, strings.ContainsAny(f.text, "eE") && f.text != "true" && f.text != "false":
		return "{ number = " + policy.Quote(f.text) + " }" // more than TOML's numbers hold
	}
	return f.text
}
