package dashboard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"onlooker/internal/webtext"

	"onlooker/cmd/onlooker/internal/report"
	"onlooker/internal/evidence"
)

const (
	// longestText is how many bytes of a text are shown.
	longestText = 100_000
	// longestSource is how many bytes are laid out and compared, to find the part worth showing.
	longestSource = 4 << 20
)

// section is one part of what is known about a record.
type section struct {
	Title  string        `json:"title"`
	Fields []report.Fact `json:"fields,omitempty"`
	Text   string        `json:"text,omitempty"`
	Note   string        `json:"note,omitempty"`
	Image  string        `json:"image,omitempty"`
	// Runs replace Text in the two sections that are shown side by side. Runs 0, 2, 4… are in both sections,
	// and runs 1, 3, 5… only in this one.
	Runs []string `json:"runs,omitempty"`
}

func (s section) isEmpty() bool { return len(s.Fields)+len(s.Runs) == 0 && s.Text+s.Note+s.Image == "" }

// cut keeps the start of a long text, and says so.
func (s section) cut(size int) section {
	if len(s.Text) > size {
		s.Text, s.Note = strings.ToValidUTF8(s.Text[:size], ""), onlyTheStart
	}
	return s
}

const onlyTheStart = "This is only the start."

// describer makes the sections that the page shows when a record is selected.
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
		fields := facts("address", r.State.URL, "title", r.State.Title)
		sections = []section{{Title: "Page", Fields: fields}, d.pageText("What it showed", r.State.DOM)}
	case r.Question != nil:
		fields := facts("request", r.Question.Method+" "+r.Question.URL, "guard", r.Question.Check)
		sections = []section{{Title: "Held request", Fields: fields}, d.body("Body", r.Question.Body)}
	case r.Console != nil:
		fields := facts("origin", r.Console.Origin, "source", r.Console.Source)
		sections = []section{{Title: "Console " + r.Console.Level, Fields: fields, Text: r.Console.Text}}
	default:
		if r.Body() != nil {
			sections = append(sections, d.body("Content", r.Body()))
		}
		sections = append(sections, section{Title: "Record", Text: indentedRecord(r)})
	}
	for i, s := range sections {
		sections[i] = s.cut(longestText)
	}
	return slices.DeleteFunc(sections, section.isEmpty)
}

func indentedRecord(r *evidence.Record) string {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(r) // it was decoded from JSON, so it encodes
	return encoded.String()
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
	fields := facts(
		"request", x.Request.Method+" "+x.Request.URL, "status", fmt.Sprint(x.Status()), "error", x.Failure(),
		"route", string(x.Route), "type", x.Type(), "after", cause)
	sections := []section{{Title: "Request", Fields: fields}}
	if x.Request.HasBody {
		sections = append(sections, d.body("Request body", x.RequestBody()))
	}
	if x.Response == nil {
		return append(sections, headers("Request headers", x.Request.Header))
	}
	return append(sections, d.body("Response body", x.ResponseBody()),
		headers("Request headers", x.Request.Header), headers("Response headers", x.Response.Header))
}

// read shows a readback beside the application's record as it was before the work. That is the baseline if
// there is one, and otherwise what the agent's own first GET of the address returned.
func (d *describer) read(r *evidence.Record) []section {
	read := r.Read
	rendered := read.Landed != ""
	content := d.body
	if rendered {
		content = d.pageText
	}
	signedIn := "no"
	if read.Credentials != "" {
		signedIn = "yes"
	}
	fields := facts(
		"request", "GET "+read.URL, "status", fmt.Sprint(read.Status), "error", read.Error,
		"for", string(read.Purpose), "signed in", signedIn)
	sections := []section{{Title: "Readback", Fields: fields}}
	var before section
	if baseline := d.baselineOf(r); baseline != nil {
		before = content(fmt.Sprintf("Before: the baseline, #%d", baseline.N), baseline.Read.Body)
	} else if x := d.agentsGetOf(r); x != nil && !rendered {
		before = content(fmt.Sprintf("Before: as the agent got it, #%d", x.Sent), x.ResponseBody())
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

// baselineOf finds the latest baseline that was taken before a readback, for the same check and step.
func (d *describer) baselineOf(r *evidence.Record) *evidence.Record {
	for _, earlier := range slices.Backward(d.history.Of(evidence.KindRead)) {
		isEarlierBaseline := earlier.N < r.N && earlier.Read.Purpose == evidence.ForBaseline
		sameStep := earlier.Read.Of == r.Read.Of && earlier.Read.Step == r.Read.Step
		if isEarlierBaseline && sameStep {
			return earlier
		}
	}
	return nil
}

// agentsGetOf finds the agent's first successful GET of the address that a readback read later.
func (d *describer) agentsGetOf(r *evidence.Record) *evidence.Exchange {
	address := webtext.ParseURL(r.Read.URL)
	for _, x := range d.history.Exchanges {
		gotAddress := x.URL == address && x.Request.Method == http.MethodGet && x.Status() == http.StatusOK
		if gotAddress && x.Sent < r.N {
			return x
		}
	}
	return nil
}
