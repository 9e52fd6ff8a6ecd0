package report

import (
	"strings"
	"testing"

	"onlooker/policy"
)

func TestChangesStayText(t *testing.T) {
	const address = "http://shop.test/orders"
	long := strings.Repeat("x", 100)
	result := &policy.Result{
		Changes: []policy.Change{
			{URL: address, Kind: "changed", Record: "orders 4817", Field: "status", Before: []byte(`"Draft"`), After: []byte(`"Ready"`)},
			{URL: address, Kind: "added", Record: "\x1b[2J|", Field: "a\nb", Before: []byte("null"), After: []byte("\"\u202e`\"")},
			{URL: address, Kind: "changed", Record: "r", Field: "f", Before: []byte(long + "old"), After: []byte(long + "new")},
		},
		Survey: &policy.Survey{Compared: 3, Unchanged: 2, Skipped: []policy.Skipped{{Reason: "the limit was reached"}}},
	}
	var markdown strings.Builder
	markdownChanges(&markdown, result)
	terminal := Style{}.Changes(result)
	for text, parts := range map[string][]string{
		terminal:          {`~ orders 4817  status  "Draft" → "Ready"`, `+ \x1b[2J|`, "xold → …", "2 of 3 reads unchanged", "the limit was"},
		markdown.String(): {"| `/orders` | `orders 4817` | `status` | `\"Draft\"` | `\"Ready\"` |", "`\\x1b[2J\\|`", "the limit was"},
	} {
		for _, part := range parts {
			if !strings.Contains(text, part) || strings.ContainsAny(text, "\x1b\u202e") {
				t.Errorf("want %q and no control character in:\n%s", part, text)
			}
		}
	}
}
