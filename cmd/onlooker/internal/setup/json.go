package setup

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// document is a JSON file, perhaps with comments, in a form that keeps its layout.
type document struct {
	root            hujson.Value
	indent, lineEnd string
}

var firstIndent = regexp.MustCompile(`\n([ \t]+)"`)

func mergeJSON(edits ...func(*document) error) func(string) (string, error) {
	return func(text string) (_ string, err error) {
		d, source := &document{indent: "  ", lineEnd: lineEnd(text)}, text
		if strings.TrimSpace(text) == "" {
			source = text + "{}" + d.lineEnd
		} else if m := firstIndent.FindStringSubmatch(text); m != nil {
			d.indent = m[1]
		}
		d.root, err = hujson.Parse([]byte(source))
		if err != nil {
			return "", fmt.Errorf("it is not JSON (%s)", strings.TrimPrefix(err.Error(), "hujson: "))
		}
		for _, edit := range edits {
			if err := edit(d); err != nil {
				return "", err
			}
		}
		return d.root.String(), nil
	}
}

// value encodes a new value, indented for the given depth.
func (d *document) value(value any, depth int) hujson.Value {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(strings.Repeat(d.indent, depth), d.indent)
	_ = encoder.Encode(value) // only our own types come here
	parsed, _ := hujson.Parse(bytes.ReplaceAll(bytes.TrimSpace(encoded.Bytes()), []byte("\n"), []byte(d.lineEnd)))
	return parsed
}

// makeRoom splits the space before a closing bracket, so that a new last item can go in the middle. It returns
// the part that goes before the item. A comment at the end of the line above stays on that line.
func (d *document) makeRoom(closing *hujson.Extra, depth int) hujson.Extra {
	space := string(*closing)
	before, after := space, d.lineEnd+strings.Repeat(d.indent, depth-1)
	comments := len(strings.TrimRight(space, " \t\r\n"))
	if at := strings.IndexAny(space[comments:], "\r\n"); at >= 0 {
		before, after = space[:comments+at], space[comments+at:]
	}
	*closing = hujson.Extra(after)
	return hujson.Extra(before + d.lineEnd + strings.Repeat(d.indent, depth))
}

// lastMember finds a name's value. Of a repeated name, the last is the one that JavaScript reads.
func lastMember(object *hujson.Object, name string) *hujson.Value {
	for i, member := range slices.Backward(object.Members) {
		if member.Name.Value.(hujson.Literal).String() == name {
			return &object.Members[i].Value
		}
	}
	return nil
}

// ensure returns the value at a path. If it is missing, initial is put there, inside any objects that the path needs.
func (d *document) ensure(initial any, path ...string) (*hujson.Value, error) {
	at := &d.root
	for depth, name := range path {
		object, ok := at.Value.(*hujson.Object)
		if !ok {
			return nil, fmt.Errorf("%s is not an object", strings.Join(append([]string{"the file"}, path[:depth]...), " → "))
		}
		at = lastMember(object, name)
		if at != nil {
			continue
		}
		var missing any = struct{}{}
		if depth == len(path)-1 {
			missing = initial
		}
		key := hujson.Value{BeforeExtra: d.makeRoom(&object.AfterExtra, depth+1), Value: hujson.String(name)}
		member := hujson.ObjectMember{Name: key, Value: d.value(missing, depth+1)}
		member.Value.BeforeExtra = hujson.Extra(" ")
		object.Members = append(object.Members, member)
		at = &object.Members[len(object.Members)-1].Value
	}
	return at, nil
}

// setMember adds a member. One that is there is the user's, and stays.
func setMember(value any, path ...string) func(*document) error {
	return func(d *document) error {
		_, err := d.ensure(value, path...)
		return err
	}
}

// ownHook matches our hook's command even if a user has adapted it, but not another tool's "hook stop".
var ownHook = regexp.MustCompile(`(?i)onlooker[^/\s]*\s+hook\s+stop\b`)

// addHook adds an entry that runs a command to an event's hooks, unless one of them is onlooker's already.
func addHook(event, command string, entry any) func(*document) error {
	return func(d *document) error {
		const depth = 3
		at, err := d.ensure([]any{}, "hooks", event)
		if err != nil {
			return err
		}
		list, ok := at.Value.(*hujson.Array)
		if !ok {
			return fmt.Errorf("hooks.%s is not a list", event)
		}
		for value := range at.All() {
			if text, ok := value.Value.(hujson.Literal); ok && (text.String() == command || ownHook.MatchString(text.String())) {
				return nil
			}
		}
		item := d.value(entry, depth)
		item.BeforeExtra = d.makeRoom(&list.AfterExtra, depth)
		list.Elements = append(list.Elements, item)
		return nil
	}
}
