// Package facts says what an application's answers hold, and how two of them differ. It does no I/O.
//
// An [Answer] is made of parts. A [Part] is a list of JSON records, the rest of a JSON document, an HTML table,
// an HTML form, or lines of text. A readback names a part with the same words, so what a survey saw change is
// what a policy compares:
//
//	Part{Shape: List, At: "$.orders[*]", Key: "id"}       list = "$.orders[*]", key = "id"
//	Part{Shape: Record, At: "$"}                          record = "$"
//	Part{Shape: Table, At: "#users", Key: "Username"}     table = "#users", key = "Username"
//	Part{Shape: Form, At: "#user_form"}                   form = "#user_form"
//	Part{Shape: Lines, At: "body", Except: ["#users"]}    lines = "body", except = ["#users"]
//
// Most callers need only [Surveyed], which finds what changed in a session that was run with --changes.
package facts

import (
	"bytes"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

// Shape is a kind of part. It is also the key with which a readback names such a part.
type Shape string

// The shapes of a part.
const (
	List   Shape = "list"
	Record Shape = "record"
	Table  Shape = "table"
	Form   Shape = "form"
	Lines  Shape = "lines"
)

// Part is one part of an answer.
type Part struct {
	Shape Shape
	// At is a JSON path for a List or a Record, and otherwise a CSS selector.
	At string
	// Key is the field or the column that tells the records of a List or a Table apart.
	Key string
	// Except is what a Record or Lines leaves to other parts, as JSON paths or as CSS selectors.
	Except []string
}

// Answer is a body that has been parsed. Either IsJSON or Page is set, or it is of no kind that can be compared.
type Answer struct {
	IsJSON bool
	JSON   any
	Page   *Page
}

// Parse reads a body. That of a rendered read is a JSON array of evidence.Node.
func Parse(data []byte, contentType string, rendered bool) Answer {
	if rendered {
		return Answer{Page: renderedPage(data)}
	}
	text, media := webtext.DecodeText(data, contentType), webtext.MediaType(contentType)
	start := bytes.TrimSpace(text)
	if bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("[")) {
		if documents, err := webtext.ParseJSON(text); err == nil {
			return Answer{IsJSON: true, JSON: documents[0]}
		}
	}
	isMarkup := strings.HasSuffix(media, "html") || strings.HasSuffix(media, "xml")
	switch {
	case isMarkup, media == "" && bytes.HasPrefix(start, []byte("<")):
		return Answer{Page: markupPage(text)}
	case media == "application/pdf", bytes.IndexByte(text, 0) >= 0:
		return Answer{}
	}
	return Answer{Page: plainPage(string(text))}
}

// Load is Parse for a stored body. It says why, if the body is not known.
func Load(body *evidence.Body, from evidence.Bodies, rendered bool) (answer Answer, unknown string) {
	data, unknown := body.Load(from)
	if unknown != "" {
		return Answer{}, unknown
	}
	return Parse(data, body.Type, rendered), ""
}

// partsOf finds the parts that some answers to one read have in common. There is at least one answer.
func partsOf(answers []Answer) []Part {
	var documents []any
	var pages []*Page
	for _, a := range answers {
		if a.IsJSON {
			documents = append(documents, a.JSON)
		} else if a.Page != nil {
			pages = append(pages, a.Page)
		}
	}
	switch len(answers) {
	case len(documents):
		return jsonParts(documents)
	case len(pages):
		return pageParts(pages)
	}
	return nil
}

// Records returns the records of any part but Lines, by key. The one record of a Form or a Record has the key "".
// An answer that lacks the part has none.
func (a Answer) Records(part Part) map[string]any {
	switch {
	case a.IsJSON && part.Shape == List:
		return keyed(listAt(a.JSON, part.At), part.Key)
	case a.IsJSON && part.Shape == Record:
		return map[string]any{"": withoutLists(a.JSON, "$", part.Except)}
	case a.Page != nil && part.Shape == Table:
		rows, _ := a.Page.Table(part.At)
		return keyed(rows, part.Key)
	case a.Page != nil && part.Shape == Form:
		if fields, err := a.Page.Form(part.At); err == nil {
			return map[string]any{"": fields}
		}
	}
	return nil
}

// HasList reports whether the answer is JSON with a list of records in it.
func (a Answer) HasList() bool { return a.IsJSON && jsonParts([]any{a.JSON})[0].Shape == List }
