package witness

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"onlooker/internal/evidence"
)

const maxConsoleText = 256 << 10

type remoteObject struct {
	Type                string         `json:"type"`
	Subtype             string         `json:"subtype"`
	Value               jsontext.Value `json:"value"`
	UnserializableValue string         `json:"unserializableValue"`
	Description         string         `json:"description"`
	Preview             *struct {
		Properties []struct {
			Name  string `json:"name"`
			Type  string `json:"type"`
			Value string `json:"value"`
		} `json:"properties"`
	} `json:"preview"`
}

// String writes an object in JSON's syntax, so that the redactor can recognise a secret by its member's name.
func (r remoteObject) String() string {
	var text string
	switch {
	case r.Type == "string" && json.Unmarshal(r.Value, &text, lenient) == nil:
		return text
	case r.Preview != nil && (r.Subtype == "" || r.Subtype == "array"):
		var members []string
		for _, p := range r.Preview.Properties {
			value := p.Value
			// The browser cuts the middle out of a long value. What is left of a secret would not be
			// recognised, so the whole value is dropped.
			if strings.Contains(value, "…") {
				value = "…"
			}
			if p.Type == "string" {
				value = fmt.Sprintf("%q", value)
			}
			if r.Subtype == "" {
				value = fmt.Sprintf("%q: %s", p.Name, value)
			}
			members = append(members, value)
		}
		if r.Subtype == "array" {
			return "[" + strings.Join(members, ", ") + "]"
		}
		return "{" + strings.Join(members, ", ") + "}"
	}
	return cmp.Or(r.Description, string(r.Value), r.UnserializableValue, r.Type)
}

var formatVerb = regexp.MustCompile(`%[sdifoOc]`)

func formatConsole(arguments []remoteObject) string {
	if len(arguments) == 0 {
		return ""
	}
	rest := arguments[1:]
	text := formatVerb.ReplaceAllStringFunc(arguments[0].String(), func(verb string) string {
		if len(rest) == 0 {
			return verb
		}
		argument := rest[0]
		rest = rest[1:]
		if verb == "%c" { // its argument is a style, which is not shown
			return ""
		}
		return argument.String()
	})
	for _, argument := range rest {
		text += " " + argument.String()
	}
	return text
}

type stackTrace struct {
	CallFrames []struct {
		URL string `json:"url"`
	} `json:"callFrames"`
}

func (s stackTrace) source() string {
	if len(s.CallFrames) == 0 {
		return ""
	}
	return s.CallFrames[0].URL
}

func (o *Observer) recordConsole(t *watched, line evidence.Console) {
	if t.isPrivate() {
		return
	}
	line.Cut = len(line.Text) > maxConsoleText
	if line.Cut {
		line.Text = line.Text[:maxConsoleText]
	}
	line.Tab = t.tabID()
	o.record(evidence.Record{Console: &line})
}

var consoleLevels = map[string]string{
	"error": "error", "assert": "error",
	"warning": "warning",
	"info":    "info",
	"debug":   "debug", "verbose": "debug",
}

func (o *Observer) consoleCalled(t *watched, e *struct {
	Type       string         `json:"type"`
	Args       []remoteObject `json:"args"`
	World      int64          `json:"executionContextId"`
	StackTrace stackTrace     `json:"stackTrace"`
}) {
	o.recordConsole(t, evidence.Console{Origin: t.originOf(e.World), Level: cmp.Or(consoleLevels[e.Type], "log"),
		Text: formatConsole(e.Args), Source: e.StackTrace.source()})
}

func (t *watched) exceptionName(id int64) string {
	return fmt.Sprintf("%.8s.%d.%d", t.session, t.loads, id)
}

func (o *Observer) exceptionThrown(t *watched, e *struct {
	Details struct {
		ID        int64         `json:"exceptionId"`
		Text      string        `json:"text"`
		URL       string        `json:"url"`
		Exception *remoteObject `json:"exception"`
		World     int64         `json:"executionContextId"`
	} `json:"exceptionDetails"`
}) {
	d := e.Details
	if d.Exception != nil {
		d.Text += " " + d.Exception.String()
	}
	if w := t.worlds[d.World]; w != nil && w.ours && !t.isPrivate() {
		o.recordGap(evidence.Gap{
			Reason: "onlooker's script failed in the page: " + d.Text,
			Reach:  []evidence.Reach{evidence.ReachPages, evidence.ReachActions},
			Tab:    t.tabID(),
			Since:  time.Now(),
		})
		return
	}
	o.recordConsole(t, evidence.Console{
		Origin: t.originOf(d.World), Level: "error", Text: d.Text, Source: d.URL, Exception: t.exceptionName(d.ID),
	})
}

func (o *Observer) exceptionRevoked(t *watched, e *struct {
	ID     int64  `json:"exceptionId"`
	Reason string `json:"reason"`
}) {
	o.recordConsole(t, evidence.Console{
		Origin: t.origin(), Level: "info", Text: e.Reason, Exception: t.exceptionName(e.ID), Revoked: true,
	})
}

// logged takes the lines that the browser itself prints in the console.
func (o *Observer) logged(t *watched, e *struct {
	Entry struct {
		Source    string `json:"source"`
		Level     string `json:"level"`
		Text      string `json:"text"`
		URL       string `json:"url"`
		RequestID string `json:"networkRequestId"`
	} `json:"entry"`
}) {
	entry := e.Entry
	if entry.Source == "worker" || entry.Level == "verbose" { // a worker's own session reports its lines
		return
	}
	if entry.RequestID != "" && entry.RequestID == t.omittedLoad {
		return
	}
	if entry.Source == "network" || strings.Contains(entry.Text, "blocked by CORS policy") {
		entry.RequestID = cmp.Or(entry.RequestID, "unnamed")
	}
	o.recordConsole(t, evidence.Console{Origin: t.origin(), Level: cmp.Or(consoleLevels[entry.Level], "log"),
		Text: entry.Text, Source: entry.URL, Request: entry.RequestID})
}
