package draft

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"onlooker/internal/evidence"
	"onlooker/internal/protocol"
	"onlooker/internal/webtext"
)

// A value is pinned unless something shows that it will differ next time. This file has that evidence.

// varies reports whether a field is a secret, the time of day, or a random value that the page made up.
func (r *run) varies(c *call, f field) bool {
	text := f.text()
	switch {
	case f.input != nil:
		return false
	case evidence.IsTag(text), evidence.HasTag(f.name), r.varied[c.placeOf(f)]:
		return true
	case f.source == "header" && choosesOperation.MatchString(f.name):
		return false
	}
	return isCallNumber(c.sent, f) || r.isNow(text) || r.isMadeUp(text, c.Sent)
}

// isCallNumber recognises the id by which JSON-RPC pairs an answer with its call.
func isCallNumber(sent any, f field) bool {
	object, _ := sent.(map[string]any)
	return f.id() == "json.id" && object["method"] != nil && protocol.Calls([]any{sent}) != nil
}

var (
	// timeInText finds a time to the second or finer, in the ways that programs write one.
	timeInText  = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?|\b\d{10,19}(\.\d+)?\b`)
	timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", "20060102150405"}
)

// isNow reports whether a value is a time within a few minutes of the run.
func (r *run) isNow(text string) bool {
	const leeway, epochDigits, compactDigits = 5 * time.Minute, 10, 14
	if text == "" || timeInText.FindString(text) != text {
		return false
	}
	from, to := r.History.Records[0].Time.Add(-leeway), last(r.History.Records).Time.Add(leeway)
	isInRun := func(t time.Time) bool { return t.After(from) && t.Before(to) }
	if seconds, err := strconv.ParseInt(text[:epochDigits], 10, 64); err == nil {
		whole, _, _ := strings.Cut(text, ".")
		isInKnownUnit := (len(whole)-epochDigits)%3 == 0 // seconds, milliseconds and so on
		if isInKnownUnit && isInRun(time.Unix(seconds, 0)) {
			return true
		}
		text = text[:min(len(text), compactDigits)]
	}
	for _, layout := range timeLayouts {
		for _, zone := range []*time.Location{time.UTC, time.Local} {
			t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), zone)
			if err == nil && isInRun(t) {
				return true
			}
		}
	}
	return false
}

var (
	uuid           = regexp.MustCompile(`(?i)^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$`)
	randomFraction = regexp.MustCompile(`^0\.\d{12,}$`)
	tokenLike      = regexp.MustCompile(`^[\w+/=-]{16,}$`)
	digitAndLetter = regexp.MustCompile(`\d[A-Za-z]|[A-Za-z]\d`)
	digest         = regexp.MustCompile(`(?i)^([\da-f]{32}|[\da-f]{40}|[\da-f]{64})$`)
)

func looksRandom(text string) bool {
	const switches = 3
	isScrambled := tokenLike.MatchString(text) && len(digitAndLetter.FindAllStringIndex(text, switches)) == switches
	return isScrambled || uuid.MatchString(text) || randomFraction.MatchString(text)
}

// isMadeUp reports whether the page drew a value at random. It must look so, and must not have come from the
// server. A digest, or text in base64, looks the same but is worked out from something, such as a record's id.
func (r *run) isMadeUp(text string, at uint64) bool {
	isWorkedOut := digest.MatchString(text) || isEncodedText(text)
	return looksRandom(text) && !isWorkedOut && r.hearsay.isNew(text, at)
}

func isEncodedText(text string) bool {
	standard := strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(text)
	decoded, err := base64.RawStdEncoding.DecodeString(standard)
	return err == nil && !slices.ContainsFunc(decoded, func(b byte) bool { return b < ' ' || b > unicode.MaxASCII })
}

// hearsay says when the browser could first have learnt each of the words that its calls and their answers hold.
type hearsay struct {
	// heard has the record at which a word first came from a server, or stood in an address that was visited.
	heard map[string]uint64
	// visited has the first request that had each two segments in its path, as in orders/7.
	visited map[string]uint64
	// incomplete is the first record of an answer that was not kept. Anything may have been in it.
	incomplete uint64
}

// listen goes through the recording once.
func (r *run) listen() *hearsay {
	h := &hearsay{heard: map[string]uint64{}, visited: map[string]uint64{}, incomplete: evidence.Forever}
	for _, c := range r.calls {
		h.watchFor(webtext.Unescape(c.path), c.location())
		for _, f := range slices.Concat(c.fields, jsonFields(c.reply)) {
			h.watchFor(f.text())
		}
	}
	for _, m := range r.messages {
		for _, f := range m.fields {
			h.watchFor(f.text())
		}
	}
	for _, source := range r.sources() {
		for _, part := range source.Parts {
			for _, change := range part.Changes {
				h.watchFor(textOf(change.After))
			}
		}
	}
	searched := map[string]bool{}
	search := func(body *evidence.Body, at uint64) {
		if body != nil && !searched[body.Digest] {
			searched[body.Digest] = true
			h.hear(string(r.text(body)), at)
		}
	}
	for _, x := range r.History.Exchanges {
		segments := segmentsOf(x.URL.Path)
		for i := 1; i < len(segments); i++ {
			pair := segments[i-1] + "/" + segments[i]
			h.visited[pair] = cmp.Or(h.visited[pair], x.Sent)
		}
		if x.Type() == "document" && evidence.IsSafe(x.Request.Method) {
			h.hear(webtext.Unescape(x.URL.Target()), x.Sent)
		}
		if x.Response == nil || isMedia(x) {
			continue
		}
		for _, header := range x.Response.Header {
			h.hear(header.Value, x.Answered)
		}
		search(x.ResponseBody(), x.Answered)
		wasGivenUp := x.Proxied && (x.End == nil || x.End.Cancelled)
		if _, missing := x.ResponseBody().Load(r.Bodies); missing != "" && holdsData(x) && !wasGivenUp {
			h.incomplete = min(h.incomplete, x.Answered)
		}
	}
	for _, record := range r.History.Of(evidence.KindMessage) {
		if record.Message.Direction == evidence.Received {
			search(record.Message.Body, record.N)
		}
	}
	return h
}

func isMedia(x *evidence.Exchange) bool {
	return slices.Contains([]string{"image", "font", "media", "stylesheet"}, x.Type())
}

// holdsData tells pages and API answers from the scripts and pictures around them.
func holdsData(x *evidence.Exchange) bool {
	if x.Status() != http.StatusOK || x.IsAssetOrStream() || !x.ToServer() {
		return false
	}
	media := webtext.MediaType(x.Response.Header.Get("Content-Type"))
	isText := slices.Contains([]string{"text/html", "text/plain", "text/csv"}, media)
	return isText || strings.HasSuffix(media, "json") || strings.HasSuffix(media, "/xml")
}

func isBetweenWords(c rune) bool { return !isInWord(c) }

func (h *hearsay) watchFor(texts ...string) {
	for _, text := range texts {
		for word := range strings.FieldsFuncSeq(text, isBetweenWords) {
			h.heard[word] = evidence.Forever
		}
	}
}

func (h *hearsay) hear(text string, at uint64) {
	for word := range strings.FieldsFuncSeq(text, isBetweenWords) {
		if first, isWatched := h.heard[word]; isWatched && at < first {
			h.heard[strings.Clone(word)] = at
		}
	}
}

// isNew reports whether the longest word of a value had surely not been heard before a record.
func (h *hearsay) isNew(value string, before uint64) bool {
	longest := ""
	for word := range strings.FieldsFuncSeq(value, isBetweenWords) {
		if len(word) > len(longest) {
			longest = word
		}
	}
	return h.incomplete >= before && h.heard[longest] >= before
}

// compareWith notes the opaque values that differed when the same agent did the same task again.
func (r *run) compareWith(repeat *run) {
	first := map[string][]string{}
	for _, c := range r.calls {
		for _, f := range c.fields {
			first[c.placeOf(f)] = append(first[c.placeOf(f)], f.text())
		}
	}
	for _, c := range repeat.calls {
		for _, f := range c.fields {
			was, text := first[c.placeOf(f)], f.text()
			isOpaque := looksRandom(text) || timeInText.FindString(text) == text
			differs := len(was) > 0 && !slices.Contains(was, text)
			if text != "" && isOpaque && differs {
				r.varied[c.placeOf(f)] = true
			}
		}
	}
}
