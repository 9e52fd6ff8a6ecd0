package policy

import (
	"bytes"
	"strings"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
)

// content is a body, read in whichever ways a check asks for, each at most once.
type content struct {
	data        []byte
	contentType string
	missing     string // why the body is unknown

	text      []byte
	documents []any
	notJSON   error
	page      *dom
}

func (j *judge) content(body *evidence.Body) *content {
	c := &content{}
	if c.data, c.missing = body.Load(j.bodies); body != nil {
		c.contentType = body.Type
	}
	return c
}

func embeddedJSON(text string) *content { return &content{data: []byte(text)} }

func (c *content) decoded() []byte {
	if c.text == nil {
		c.text = webtext.DecodeText(c.data, c.contentType)
	}
	return c.text
}

// json returns the body's readings as JSON, or why there are none.
func (c *content) json() ([]any, error) {
	if c.documents == nil && c.notJSON == nil {
		c.documents, c.notJSON = webtext.ParseJSON(c.decoded())
	}
	return c.documents, c.notJSON
}

// jsonFor returns as much of the body's readings as a path looks at.
func (c *content) jsonFor(path *jsonPath) ([]any, error) {
	if path.query == nil && c.documents == nil && c.notJSON == nil {
		return webtext.ParseMember(c.decoded(), path.text)
	}
	return c.json()
}

func (c *content) find(f *field) []found {
	if c.missing != "" {
		return []found{foundNothingSure(unseen(c.missing))}
	}
	switch strings.TrimPrefix(f.source, "response.") {
	case "json":
		return c.findJSON(f)
	case "body":
		return []found{foundText(string(c.decoded()))}
	}
	if c.page == nil {
		c.page = parseHTML(c.decoded(), c.contentType)
	}
	return c.page.find(f)
}

func (c *content) findJSON(f *field) []found {
	documents, err := c.jsonFor(f.path)
	if err != nil {
		// A form or a page has no JSON fields. What was meant as JSON and is broken may have any.
		text := bytes.TrimSpace(c.decoded())
		media := webtext.MediaType(c.contentType)
		if len(text) > 0 && (text[0] == '{' || text[0] == '[' || evidence.IsTag(string(text)) || strings.Contains(media, "json")) {
			return []found{foundNothingSure(unseen("the body cannot be read as JSON: " + clip(err.Error(), shownLength)))}
		}
		return []found{{}}
	}
	readings := make([]found, len(documents))
	for i, document := range documents {
		if readings[i] = f.path.find(document); isTag(document) {
			readings[i].doubt = &redacted
		}
	}
	return readings
}

func (c *content) findForm(name, pageCharset string) found {
	if c.missing != "" {
		return foundNothingSure(unseen(c.missing))
	}
	pairs, err := webtext.ParseForm(c.data, c.contentType, pageCharset)
	if err != nil {
		return foundNothingSure(unseen("the form cannot be read: " + clip(err.Error(), shownLength)))
	}
	for i := range pairs { // browsers send every line break of a form as CRLF
		pairs[i].Value = strings.ReplaceAll(pairs[i].Value, "\r\n", "\n")
	}
	f := findPairs(pairs, name)
	f.lines = true
	return f
}
