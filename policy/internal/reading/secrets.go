package reading

import (
	"regexp"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
)

// Two secrets that differ are never a change: a server makes some anew for each answer. Where the place
// shows that it is one of those, they count as the same. Elsewhere it may be a key that was replaced.

const noiseNames = `[\w-]*(csrf|xsrf|nonce)[\w-]*|authenticity_token|_token|__RequestVerificationToken|sectok|form_key`

var (
	namesNoise = regexp.MustCompile(`(?i)^(` + noiseNames + `)$`)
	// beforeNoise matches text that ends just before such a value, as in a script or a link.
	beforeNoise    = regexp.MustCompile(`(?i)\b(` + noiseNames + `)["']?\s*[:=]\s*["']?$`)
	fieldOrMeta    = regexp.MustCompile(`(?i)<(input|meta)\s[^<>]*>`)
	noiseField     = regexp.MustCompile(`(?i)\sname\s*=\s*["']?(` + noiseNames + `)["'\s/>]`)
	isNeverShown   = regexp.MustCompile(`(?i)^<meta|\stype\s*=\s*["']?hidden`)
	valueAttribute = regexp.MustCompile(`(?i)\s(value|content)\s*=\s*("[^"]*"|'[^']*'|[^\s>]*)`)
	nonceAttribute = regexp.MustCompile(`(?i)(<(?:script|style|link)\b[^<>]*?)\snonce\s*=\s*("[^"]*"|'[^']*'|[^\s>]*)`)

	anySecret     = evidence.NewTag(make([]byte, evidence.TagLength), false)
	secretsDiffer = logic.Unsettled("only a secret differs, which may be a token that is new in each answer or a real change; " +
		"if it changes by itself, add it to ignore, or for a page add render = true")
)

// withoutNoise takes CSRF tokens and nonces out of a text.
func withoutNoise(text string) string {
	text = nonceAttribute.ReplaceAllString(text, "$1")
	text = fieldOrMeta.ReplaceAllStringFunc(text, func(element string) string {
		if noiseField.MatchString(element) && isNeverShown.MatchString(element) {
			return valueAttribute.ReplaceAllString(element, "")
		}
		return element
	})
	const longestName = 60
	pieces := evidence.SplitTags(text)
	for i := 1; i < len(pieces); i += 2 {
		before := pieces[i-1]
		if beforeNoise.MatchString(before[max(len(before)-longestName, 0):]) {
			pieces[i] = anySecret
		}
	}
	return strings.Join(pieces, "")
}

// withSecretsAlike gives every secret in a text the same tag.
func withSecretsAlike(text string) string {
	pieces := evidence.SplitTags(text)
	for i := 1; i < len(pieces); i += 2 {
		pieces[i] = evidence.NewTag(make([]byte, evidence.TagLength), evidence.TagIsSpaced(pieces[i]))
	}
	return strings.Join(pieces, "")
}

// rewrite copies a JSON value with each text changed. name is that of the member which holds it.
func rewrite(value any, name string, change func(name, text string) string) any {
	switch v := value.(type) {
	case string:
		return change(name, v)
	case []any:
		array := make([]any, len(v))
		for i, item := range v {
			array[i] = rewrite(item, name, change)
		}
		return array
	case map[string]any:
		object := map[string]any{}
		for member, inner := range v {
			object[member] = rewrite(inner, member, change)
		}
		return object
	}
	return value
}

// quiet copies a JSON value with the secrets that are plainly noise made alike.
func quiet(value any) any {
	return rewrite(value, "", func(name, text string) string {
		if evidence.IsTag(text) && namesNoise.MatchString(name) {
			return anySecret
		}
		return text
	})
}

// isUnchanged answers whether two values are the same. If only their secrets differ, it does not know.
func isUnchanged(was, is any) logic.Answer {
	same := match.SameValue(is, was)
	if same.IsYes() {
		return same
	}
	alike := func(_, text string) string { return withSecretsAlike(text) }
	same = match.SameValue(rewrite(is, "", alike), rewrite(was, "", alike))
	if same.IsYes() {
		return secretsDiffer
	}
	return same
}
