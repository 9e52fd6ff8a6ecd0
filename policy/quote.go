package policy

import (
	"fmt"
	"strings"
	"unicode"
)

// Quote writes a text as a TOML string that a policy reads back as exactly that text.
func Quote(text string) string {
	const noBreakSpace = '\u00a0'
	var out strings.Builder
	for _, c := range strings.ReplaceAll(text, "${", "$${") {
		switch {
		case c == '"', c == '\\':
			out.WriteString(`\` + string(c))
		case c == '\n':
			out.WriteString(`\n`)
		case unicode.IsControl(c), c == noBreakSpace, unicode.Is(unicode.Bidi_Control, c):
			fmt.Fprintf(&out, `\u%04X`, c) // a reviewer could not see these
		default:
			out.WriteRune(c)
		}
	}
	return `"` + out.String() + `"`
}
