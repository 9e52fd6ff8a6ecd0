package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/facts"
	"onlooker/internal/webtext"
)

// Change is one field, or one line of text, that differs between the start of a session and its end.
type Change struct {
	// URL is the read that shows it, and Path the place in that answer, such as orders[4817].status.
	URL  string `json:"url"`
	Path string `json:"path"`
	// Before and After are JSON. The side on which the field or its record is absent is null.
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
	// Kind is "changed", or "added" or "removed" for each field of a record that came or went.
	Kind string `json:"kind"`
	// Record and Field are Path as a person would say it: "orders 4817" and "status". A line of text has no Field.
	Record string `json:"record"`
	Field  string `json:"field,omitempty"`
	// Noise says why a difference was set aside.
	Noise string `json:"noise,omitempty"`
}

// Survey says what a result's Changes rest on.
type Survey struct {
	// Compared counts the addresses that were read both before and after some of the work, and Unchanged those
	// of them that show no change. Late counts the addresses that came into view too late to be compared.
	Compared  int `json:"compared"`
	Unchanged int `json:"unchanged"`
	Late      int `json:"late"`
	// Noise are the differences that were set aside, such as clocks and tokens.
	Noise   []Change  `json:"noise"`
	Skipped []Skipped `json:"skipped"`
}

// Skipped is a read that was not made, because it could act or because a limit was reached.
type Skipped struct {
	// URL is empty if it is about more than one address.
	URL    string `json:"url,omitempty"`
	Reason string `json:"reason"`
}

// maxChanges bounds each list of changes in a result.
const maxChanges = 5000

// reportChanges fills in what a closed session's survey shows, if it had one.
func (r *Result) reportChanges(history *evidence.History, bodies evidence.Bodies) {
	if !history.Session.Changes || history.Records[len(history.Records)-1].Close == nil {
		return
	}
	surveyed := facts.Surveyed(history, bodies)
	r.Changes, r.Survey = []Change{}, &Survey{Noise: []Change{}, Skipped: []Skipped{}}
	for _, skip := range surveyed.Skipped {
		r.Survey.Skipped = append(r.Survey.Skipped, Skipped{skip.URL, skip.Why})
	}
	for _, source := range surveyed.Sources {
		r.Survey.count(source)
		for _, part := range source.Parts {
			for _, change := range part.Changes {
				if rows := changeRows(source.URL, part.Part, change); change.Noise == "" {
					r.Changes = append(r.Changes, rows...)
				} else {
					r.Survey.Noise = append(r.Survey.Noise, rows...)
				}
			}
		}
	}
	if len(r.Changes) > maxChanges {
		r.Changes = r.Changes[:maxChanges]
		r.Survey.Skipped = append(r.Survey.Skipped, Skipped{Reason: "the limit of 5000 changes was reached"})
	}
	r.Survey.Noise = r.Survey.Noise[:min(len(r.Survey.Noise), maxChanges)]
}

func (s *Survey) count(source *facts.Source) {
	switch {
	case source.Before == nil:
		s.Late++
	case source.Changed():
		s.Compared++
	default:
		s.Compared++
		s.Unchanged++
	}
}

// changeRows makes a row of each field.
func changeRows(address string, part facts.Part, c facts.Change) (rows []Change) {
	name := partName(address, part)
	row := Change{URL: address, Path: name, Kind: string(c.Kind), Record: name, Noise: string(c.Noise)}
	if part.Shape == facts.Lines {
		row.Before, row.After = asJSON(c.Before), asJSON(c.After)
		if c.Record != "" {
			row.Path += "[under " + c.Record + "]"
		}
		return []Change{row}
	}
	if c.Record != "" {
		row.Path, row.Record = name+"["+c.Record+"]", name+" "+c.Record
	}
	var before, after map[string]any
	switch c.Kind {
	case facts.Added:
		after = facts.Fields(c.After)
	case facts.Removed:
		before = facts.Fields(c.Before)
	case facts.Changed:
		before, after = map[string]any{c.Field: c.Before}, map[string]any{c.Field: c.After}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, field := range slices.Compact(names) {
		each := row
		each.Field = cmp.Or(strings.TrimPrefix(strings.TrimPrefix(field, "$"), "."), "value")
		each.Path += "." + each.Field
		each.Before, each.After = asJSON(before[field]), asJSON(after[field])
		rows = append(rows, each)
	}
	return rows
}

var lastMember = regexp.MustCompile(`(\w+)(?:\.(?:edges|nodes))?\[\*\]$`)

// partName is what a person would call a part: by its name in the answer, or else by the end of its address.
func partName(address string, part facts.Part) string {
	isWrapper := func(name string) bool { return slices.Contains([]string{"data", "items", "results"}, name) }
	if found := lastMember.FindStringSubmatch(part.At); found != nil && !isWrapper(found[1]) {
		return found[1]
	}
	segments := strings.Split(strings.Trim(webtext.Unescape(webtext.ParseURL(address).Path), "/"), "/")
	last := segments[len(segments)-1]
	isID := strings.ContainsAny(last, "0123456789") && len(segments) > 1
	switch {
	case part.Shape == facts.Lines:
		return "text"
	case part.Shape == facts.Form:
		return "form" + strings.TrimPrefix(part.At, "form")
	case isID:
		return segments[len(segments)-2] + " " + last
	}
	return cmp.Or(strings.TrimSuffix(last, path.Ext(last)), string(part.Shape))
}

func asJSON(value any) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was parsed from JSON, or is text
	return bytes.TrimSpace(text.Bytes())
}
