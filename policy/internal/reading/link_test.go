package reading

import (
	"strings"
	"testing"

	"onlooker/internal/webtext"
)

func linkHeader(value string) webtext.Header { return webtext.Header{{Name: "Link", Value: value}} }

func TestTheNextLinkIsFound(t *testing.T) {
	for header, want := range map[string]string{
		`</2>; rel=next`:                               "/2",
		`</2>; title="1<2"; rel="next"`:                "/2",
		`</0>; rel=prev, </a,b;c>;REL = "last Next"`:   "/a,b;c",
		`</0>; title="\", </1>; rel=next"; rel="prev"`: "",
		`</0>; rel=prev; rel=next`:                     "",
		`</0>; rel="next-archive"`:                     "",
	} {
		got := ""
		if l := findLink(linkHeader(header), "next"); l != nil {
			got = l.target
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", header, got, want)
		}
	}
}

func FuzzNoTitleHidesALink(f *testing.F) {
	f.Add(`", </9>; rel="next`)
	f.Add(`\`)
	f.Fuzz(func(t *testing.T, title string) {
		quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(title) + `"`
		l := findLink(linkHeader("</0>; title="+quoted+", </2>; title="+quoted+"; rel=next"), "next")
		if l == nil || l.target != "/2" {
			t.Errorf("the title %s gives %v", quoted, l)
		}
	})
}
