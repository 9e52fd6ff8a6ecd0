package dashboard

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"onlooker/internal/webtext"

	"github.com/go-json-experiment/json/jsontext"

	"onlooker/cmd/onlooker/internal/report"
	"onlooker/internal/evidence"
)

// In bytes: how much of a text is shown, and how much is laid out and compared to find the part worth showing.
const longestText, longestSource = 100_000, 4 << 20

// section is one part of what is known about a record.
type section struct {
	Title  string        `json:"title"`
	Fields []report.Fact `json:"fields,omitempty"`
	Text   string        `json:"text,omitempty"`
	Note   string        `json:"note,omitempty"`
	Image  string        `json:"image,omitempty"`
	// Runs replace the text in the two sections that are shown side by side. Every second one is what the other lacks.
	Runs []string `json:"runs,omitempty"`
}

// cut keeps the start of a long text, and says so.
func (s section) cut(size int) section {
	if len(s.Text) > size {
		s.Text, s.Note = strings.ToValidUTF8(s.Text[:size], ""), onlyTheStart
	}
	return s
}

const onlyTheStart = "This is only the start."

type describer struct {
	history   *evidence.History
	bodies    evidence.Bodies
	exchanges map[uint64]*evidence.Exchange
}

func newDescriber(history *evidence.History, bodies evidence.Bodies) *describer {
	d := &describer{history, bodies, map[uint64]*evidence.Exchange{}}
	for _, x := range history.Exchanges {
		d.exchanges[x.Sent] = x
	}
	return d
}

func (d *describer) describe(n uint64) (sections []section) {
	r := d.history.At(n)
	switch {
	case r == nil:
	case d.exchanges[n] != nil:
		sections = d.exchange(d.exchanges[n])
	case r.Read != nil:
		sections = d.read(r)
	case r.Screenshot != nil:
		sections = []section{{Title: "Screenshot", Image: imageURL(r.Screenshot.Image, d.bodies), Note: r.Screenshot.Moment}}
	case r.State != nil:
		sections = []section{{Title: "Page", Fields: facts("address", r.State.URL, "title", r.State.Title)}, d.pageText("What it showed", r.State.DOM)}
	case r.Question != nil:
		sections = []section{{Title: "Held request", Fields: facts("request", r.Question.Method+" "+r.Question.URL, "guard", r.Question.Check)}, d.body("Body", r.Question.Body)}
	case r.Console != nil:
		sections = []section{{Title: "Console " + r.Console.Level, Fields: facts("origin", r.Console.Origin, "source", r.Console.Source), Text: r.Console.Text}}
	default:
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		_ = encoder.Encode(r) // it was decoded from JSON
		if sections = []section{{Title: "Record", Text: encoded.String()}}; r.Body() != nil {
			sections = slices.Insert(sections, 0, d.body("Content", r.Body()))
		}
	}
	for i, s := range sections {
		sections[i] = s.cut(longestText)
	}
	return slices.DeleteFunc(sections, func(s section) bool { return len(s.Fields)+len(s.Runs) == 0 && s.Text+s.Note+s.Image == "" })
}

// facts pairs names with values, and leaves out the empty ones.
func facts(pairs ...string) (list []report.Fact) {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" && pair[1] != "0" {
			list = append(list, report.Fact{Name: pair[0], Value: pair[1]})
		}
	}
	return list
}

func headers(title string, header webtext.Header) section {
	s := section{Title: title}
	for _, f := range header {
		s.Fields = append(s.Fields, report.Fact{Name: f.Name, Value: f.Value})
	}
	return s
}

func (d *describer) exchange(x *evidence.Exchange) []section {
	cause := ""
	if action := d.history.At(x.Action); action != nil && action.Action != nil {
		cause = action.Action.Describe()
	}
	sections := []section{{Title: "Request", Fields: facts("request", x.Request.Method+" "+x.Request.URL, "status", fmt.Sprint(x.Status()),
		"error", x.Failure(), "route", string(x.Route), "type", x.Type(), "after", cause)}}
	if x.Request.HasBody {
		sections = append(sections, d.body("Request body", x.RequestBody()))
	}
	if x.Response == nil {
		return append(sections, headers("Request headers", x.Request.Header))
	}
	return append(sections, d.body("Response body", x.ResponseBody()), headers("Request headers", x.Request.Header), headers("Response headers", x.Response.Header))
}

// read sets a readback beside the record as it was: its baseline, or else what the agent's own first GET of it showed.
func (d *describer) read(r *evidence.Record) []section {
	read := r.Read
	content := d.body
	if read.Landed != "" {
		content = d.pageText
	}
	sections := []section{{Title: "Readback", Fields: facts("request", "GET "+read.URL, "status", fmt.Sprint(read.Status), "error", read.Error,
		"for", string(read.Purpose), "signed in", map[bool]string{true: "yes", false: "no"}[read.Credentials != ""])}}
	var before section
	address := webtext.ParseURL(read.URL)
	for _, x := range d.history.Exchanges {
		if x.Sent < r.N && x.URL == address && x.Request.Method == http.MethodGet && x.Status() == http.StatusOK && read.Landed == "" {
			before = content(fmt.Sprintf("Before: as the agent got it, #%d", x.Sent), x.ResponseBody())
			break
		}
	}
	for _, earlier := range d.history.Of(evidence.KindRead) {
		if b := earlier.Read; earlier.N < r.N && b.Purpose == evidence.ForBaseline && b.Of == read.Of && b.Step == read.Step {
			before = content(fmt.Sprintf("Before: the baseline, #%d", earlier.N), b.Body)
		}
	}
	if before.Text == "" || read.Purpose != evidence.ForVerdict {
		return append(sections, content("Answer", read.Body), headers("Response headers", read.Header))
	}
	after := content(fmt.Sprintf("After: this read, #%d", r.N), read.Body)
	if after.Text != "" {
		before, after = compare(before, after)
	}
	return append(sections, before, after, headers("Response headers", read.Header))
}

func (d *describer) body(title string, body *evidence.Body) section {
	data, missing := body.Load(d.bodies)
	s := section{Title: title}
	if missing != "" {
		s.Note = "Not at hand: " + missing + "."
		return s
	}
	var indented bytes.Buffer
	text, media := webtext.DecodeText(data, body.Type), webtext.MediaType(body.Type)
	switch pairs, _ := webtext.ParseForm(data, body.Type, ""); {
	case len(data) == 0:
	case isWorthIndenting(text) && json.Indent(&indented, bytes.TrimSpace(text), "", "  ") == nil:
		s.Text = indented.String()
	case len(pairs) > 0:
		for _, p := range pairs {
			s.Fields = append(s.Fields, report.Fact{Name: p.Name, Value: report.Cut(p.Value, longestText/10)})
		}
	case !utf8.Valid(data) && !strings.HasPrefix(media, "text/") || bytes.IndexByte(text, 0) >= 0:
		s.Note = fmt.Sprintf("%d bytes of %s.", len(data), cmp.Or(media, "binary data"))
	default:
		s.Text = string(text)
	}
	return s.cut(longestSource)
}

// isWorthIndenting reports whether a text is JSON of a bearable size once indented. Deep nesting can make it thousands of times larger.
func isWorthIndenting(text []byte) bool {
	tokens := jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for size := len(text); size <= longestSource; size += 2 * tokens.StackDepth() {
		if _, err := tokens.ReadToken(); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
	return false
}

func (d *describer) pageText(title string, dom *evidence.Body) section {
	data, missing := dom.Load(d.bodies)
	var nodes []evidence.Node
	if missing != "" || json.Unmarshal(data, &nodes) != nil {
		return d.body(title, dom)
	}
	var text strings.Builder
	for _, node := range nodes {
		if node.Block {
			text.WriteString("\n")
		}
		if text.WriteString(node.Text); node.Value != nil && !node.Hidden {
			text.WriteString(" [" + *node.Value + "] ")
		}
	}
	var lines []string
	for line := range strings.Lines(text.String()) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return section{Title: title, Text: strings.Join(lines, "\n")}.cut(longestSource)
}

func imageURL(image *evidence.Body, bodies evidence.Bodies) string {
	data, _ := image.Load(bodies)
	return jpegURL(data)
}

// jpegURL fixes the type, so that no stored bytes can be taken for a document.
func jpegURL(data []byte) string {
	if len(data) == 0 {
		return ""
	}
	return "data:image/jpeg;base64," + base64.StdEncoding.EncodeToString(data)
}
