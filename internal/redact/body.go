package redact

import (
	"bytes"
	"encoding/json"
	"mime"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/webtext"

	"golang.org/x/net/html"

	"onlooker/internal/evidence"
)

// Body removes the secrets from a body's Data. sent says that the browser sent it, so that a value
// under a telling name is a secret even if it reads like a word.
func (r *Redactor) Body(body *evidence.Body, sent bool) {
	if body == nil || len(body.Data) == 0 {
		return
	}
	media := webtext.MediaType(body.Type)
	if isBinary(media) {
		return
	}
	data := body.Data
	if body.Lost != "" { // the cut may have left the start of a secret, which nothing would match
		const longest = 4096
		end := bytes.LastIndexAny(data, "\"&<>\n") + 1
		data = data[:max(end, len(data)-longest)]
	}
	text := data
	if media != webtext.URLEncoded && media != webtext.Multipart && isMultibyte(data, body.Type) {
		// The charset may be wrong, and decoding would then disguise a secret.
		if followed := r.follow(data); !bytes.Equal(followed, data) {
			data, body.Redacted = followed, true
		}
		text = webtext.DecodeText(data, body.Type)
	}
	clean := r.follow(r.maskBody(text, body.Type, sent))
	if bytes.Equal(clean, text) {
		body.Data = data
		return
	}
	if !bytes.Equal(text, data) {
		body.Type = media + "; charset=utf-8"
	}
	body.Data, body.Redacted = clean, true
}

func isBinary(media string) bool {
	kind, _, _ := strings.Cut(media, "/")
	return slices.Contains([]string{"image", "font", "audio", "video"}, kind) && !strings.HasSuffix(media, "+xml")
}

// isMultibyte reports whether a secret could be in the bytes without being spelled as in UTF-8.
func isMultibyte(data []byte, contentType string) bool {
	_, charset, declared := strings.Cut(strings.ToLower(contentType), "charset=")
	return declared && !strings.Contains(charset, "utf-8") ||
		bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff"))
}

func (r *Redactor) maskBody(text []byte, contentType string, sent bool) []byte {
	if len(text) == 0 {
		return text
	}
	media := webtext.MediaType(contentType)
	looksLikeJSON := strings.ContainsRune(`{["`, rune(text[0]))
	switch {
	case media == webtext.Multipart:
		text = r.maskParts(text, contentType)
	case media == webtext.URLEncoded && !looksLikeJSON, sent && formLike.Match(text[:min(len(text), 512)]):
		return []byte(r.maskPairs(string(text), r.secretField))
	case strings.HasSuffix(media, "script"), media == "text/css":
		return text // code is full of names such as "password", and holds no secret under them
	case media != "" && !looksLikeJSON && bytes.IndexByte(text[:min(len(text), 1024)], 0) >= 0 && !sent:
		return text // binary, with no names in it
	case media == "text/html", media == "application/xhtml+xml":
		r.learnFromHTML(text)
		r.learnFromLinks(text)
		r.maskJSON(text, false)
		return text
	case strings.HasSuffix(media, "xml"):
		text = r.maskXML(text)
	}
	r.learnFromLinks(text)
	return r.maskJSON(text, sent)
}

var (
	formLike   = regexp.MustCompile(`^[\w.%\[\]-]+=[^\s"<>]*$`)
	xmlElement = regexp.MustCompile(`<([\w:.-]+)[^<>]*>([^<>]+)</`)
	partName   = regexp.MustCompile(`(?i)[;\s]name="?([^";\r\n]*)`)
)

func (r *Redactor) maskXML(text []byte) []byte {
	var edits []edit
	for _, m := range xmlElement.FindAllSubmatchIndex(text, -1) {
		if value := html.UnescapeString(string(text[m[4]:m[5]])); r.secretNamed(string(text[m[2]:m[3]]), value, nil) {
			edits = append(edits, edit{m[4], m[5], r.hide(value)})
		}
	}
	return apply(text, edits)
}

func (r *Redactor) maskParts(text []byte, contentType string) []byte {
	_, parameters, _ := mime.ParseMediaType(contentType)
	if parameters["boundary"] == "" {
		return text
	}
	var edits []edit
	separator, offset := []byte("\r\n--"+parameters["boundary"]), 0
	for part := range bytes.SplitSeq(text, separator) {
		head, value, _ := bytes.Cut(part, []byte("\r\n\r\n"))
		const longest = 64 << 10
		if name := partName.FindSubmatch(head); name != nil && len(value) > 0 && len(value) < longest && r.secretField(string(name[1]), string(value)) {
			edits = append(edits, edit{offset + len(part) - len(value), offset + len(part), r.hide(string(value))})
		}
		offset += len(part) + len(separator)
	}
	return apply(text, edits)
}

// maskJSON hides the values of members with telling names. It looks for `"name":` instead of parsing,
// so that it also serves for JSON that is cut off, or is inside a frame, a script or another string.
func (r *Redactor) maskJSON(text []byte, sent bool) []byte {
	var edits []edit
	var harmless harmlessNames
	extra := r.rules.Load().JSON
	for colon := 0; ; colon++ {
		i := bytes.IndexByte(text[colon:], ':')
		if colon += i; i < 0 {
			return apply(text, edits)
		}
		name, nested := nameBefore(text, colon)
		if len(name) == 0 || len(extra) == 0 && harmless.include(name) {
			continue
		}
		for _, m := range valuesAfter(text, colon, nested) {
			if m.value == "" || evidence.IsTag(m.value) || !r.secretNamed(string(name), m.value, extra) {
				continue
			}
			if !sent && isProse(m.value) && !listed(extra, string(name)) {
				edits = append(edits, edit{m.from, m.to, r.Tag(m.value)})
				continue
			}
			r.learn(strings.TrimPrefix(m.value, "Bearer "), false)
			edits = append(edits, edit{m.from, m.to, m.quote + r.hide(m.value) + m.quote})
		}
	}
}

// nameBefore returns the quoted name that ends at a colon. nested means that its quotes are escaped.
func nameBefore(text []byte, colon int) (name []byte, nested bool) {
	const longest = 64
	end := colon - 1
	for end > 0 && text[end] == ' ' {
		end--
	}
	if end < 1 || text[end] != '"' {
		return nil, false
	}
	if nested = text[end-1] == '\\'; nested {
		end--
	}
	window := text[max(end-longest, 0):end]
	if open := bytes.LastIndexByte(window, '"'); open >= 0 {
		return window[open+1:], nested
	}
	return nil, false
}

type member struct {
	from, to     int
	value, quote string // quote is what a replacement must be wrapped in
}

// valuesAfter returns the string or number after a colon, or those at the start of an array there.
func valuesAfter(text []byte, colon int, nested bool) (members []member) {
	quote := `"`
	if nested {
		quote = `\"`
	}
	skip := func(i int, chars string) int { return len(text) - len(bytes.TrimLeft(text[i:], chars)) }
	i := skip(colon+1, " \t\r\n")
	array := i < len(text) && text[i] == '['
	for more := true; more; more = array {
		if array {
			i = skip(i, "[, \t\r\n")
		}
		if end := skip(i, "-0123456789.eE+"); end > i && (isDigit(text[i]) || text[i] == '-') {
			members, i = append(members, member{i, end, string(text[i:end]), quote}), end
			continue
		} else if !bytes.HasPrefix(text[i:], []byte(quote)) {
			break
		}
		from := i + len(quote)
		for i = from; i < len(text) && !bytes.HasPrefix(text[i:], []byte(quote)); i++ {
			if nested && bytes.HasPrefix(text[i:], []byte(`\\\`)) {
				i += 3
			} else if text[i] == '\\' {
				i++
			}
		}
		i = min(i, len(text))
		value := unquote(string(text[from:i]))
		if nested {
			value = unquote(value)
		}
		members, i = append(members, member{from, i, value, ""}), min(i+len(quote), len(text))
	}
	return members
}

func unquote(escaped string) string {
	if strings.Contains(escaped, `\`) {
		_ = json.Unmarshal([]byte(`"`+escaped+`"`), &escaped) // if it is not valid, it stays as written
	}
	return escaped
}

// learnFromLinks learns the telling parameters of URLs that stand in text.
func (r *Redactor) learnFromLinks(text []byte) {
	const longestName, longestValue = 40, 4096
	for equals := 0; ; equals++ {
		i := bytes.IndexByte(text[equals:], '=')
		if equals += i; i < 0 {
			return
		}
		start := equals
		for start > max(equals-longestName, 0) && (isLetter(text[start-1]) || text[start-1] == '_' || text[start-1] == '-') {
			start--
		}
		if start == 0 || !strings.ContainsRune("?&#;", rune(text[start-1])) {
			continue
		}
		raw := text[equals+1 : min(equals+longestValue, len(text))]
		if end := bytes.IndexAny(raw, "&#\"'<>\\ \t\r\n"); end >= 0 {
			raw = raw[:end]
		}
		// A link that nobody has followed gets less benefit of the doubt than a request.
		if value := webtext.Unescape(string(raw)); looksLikeToken(value) && r.secretParameter(string(text[start:equals]), value) {
			r.learn(value, false)
		}
	}
}

// learnFromHTML learns the names of password inputs, and the tokens in hidden inputs and meta elements.
func (r *Redactor) learnFromHTML(text []byte) {
	tokens := html.NewTokenizer(bytes.NewReader(text))
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		if kind != html.StartTagToken && kind != html.SelfClosingTagToken {
			continue
		}
		element, more := tokens.TagName()
		if string(element) != "input" && string(element) != "meta" {
			continue
		}
		attributes := map[string]string{}
		for more {
			var name, value []byte
			name, value, more = tokens.TagAttr()
			attributes[string(name)] = string(value)
		}
		switch name := attributes["name"]; {
		case strings.EqualFold(attributes["type"], "password"):
			r.learnPasswordField(name)
			r.learn(attributes["value"], false)
		case strings.EqualFold(attributes["type"], "hidden"):
			r.LearnHidden(name, attributes["value"])
		case tells(name) != notAtAll:
			r.LearnHidden(name, attributes["content"])
		}
	}
}
