package dashboard

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"onlooker/internal/webtext"

	"github.com/go-json-experiment/json/jsontext"

	"onlooker/cmd/onlooker/internal/report"
	"onlooker/internal/evidence"
)

// body shows a body as indented JSON, a form's fields or text. Of binary data it gives only the size.
func (d *describer) body(title string, body *evidence.Body) section {
	data, missing := body.Load(d.bodies)
	s := section{Title: title}
	if missing != "" {
		s.Note = "Not at hand: " + missing + "."
		return s
	}
	var indented bytes.Buffer
	text, media := webtext.DecodeText(data, body.Type), webtext.MediaType(body.Type)
	pairs, _ := webtext.ParseForm(data, body.Type, "")
	mayBeText := utf8.Valid(data) || strings.HasPrefix(media, "text/")
	switch {
	case len(data) == 0:
	case isWorthIndenting(text) && json.Indent(&indented, bytes.TrimSpace(text), "", "  ") == nil:
		s.Text = indented.String()
	case len(pairs) > 0:
		for _, p := range pairs {
			s.Fields = append(s.Fields, report.Fact{Name: p.Name, Value: report.Cut(p.Value, longestText/10)})
		}
	case !mayBeText || bytes.IndexByte(text, 0) >= 0:
		s.Note = fmt.Sprintf("%d bytes of %s.", len(data), cmp.Or(media, "binary data"))
	default:
		s.Text = string(text)
	}
	return s.cut(longestSource)
}

// isWorthIndenting reports whether a text is JSON of a bearable size once indented.
// Deep nesting can make it thousands of times larger.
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
		text.WriteString(node.Text)
		if node.Value != nil && !node.Hidden {
			text.WriteString(" [" + *node.Value + "] ")
		}
	}
	var lines []string
	for line := range strings.Lines(text.String()) {
		line = strings.TrimSpace(line)
		if line != "" {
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
