package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"onlooker/internal/testkit/scripted"
	"onlooker/policy"
)

// becomes is a run in which /o has one answer at the start and another after a write.
func becomes(before, after reply) step {
	return steps(serve("/o", before), baselines, save, serve("/o", after), readBack)
}

func markup(format string, arguments ...any) reply {
	return reply{Body: fmt.Sprintf(format, arguments...), Type: "text/html"}
}

func TestATableIsComparedRowByRow(t *testing.T) {
	table := func(rows ...string) reply {
		cells := strings.NewReplacer(" ", "<td>", "yes", "<img alt=True>", "no", "<img alt=False>")
		return markup("<table id=t><tr><th>Name<th>Email<th>Staff<tr><td>%s</table>", cells.Replace(strings.Join(rows, "<tr><td>")))
	}
	start, done := table("ada a@old no", "bob b@old no"), table("ada a@new no", "bob b@old no")
	cut := markup(`%s<a rel=next href="/o?page=2">Next</a>`, done.Body)
	judgeLastCheck(t, "[readback.o]\nget = '/o'\ntable = '#t'\nkey = 'Name'\nchanged.ada = { Email = 'a@new' }\n", []scenario{
		{"the one cell changed", "", becomes(start, done), verified},
		{"the rows were sorted anew", "", becomes(start, table("bob b@old no", "ada a@new no")), verified},
		{"nothing changed", "", becomes(start, start), failed},
		{"it was so already", "", becomes(done, done), failed},
		{"an icon changed too", "", becomes(start, table("ada a@new yes", "bob b@old no")), failed},
		{"which is ignored", "ignore = 'Staff'", becomes(start, table("ada a@new yes", "bob b@old no")), verified},
		{"another row went", "", becomes(start, table("ada a@new no")), failed},
		{"as it was to", "removed = 'bob'", becomes(start, table("ada a@new no")), verified},
		{"a sign-in page came", "", becomes(start, markup("<p>Sign in")), unsettled},
		{"its next page cannot be read", "", becomes(start, cut), unsettled},
	})
}

func TestAFormMayChangeOnlyInTheNamedFields(t *testing.T) {
	form := func(token, email, box, option string) reply {
		return markup(`<form id=f><input type=hidden name=csrf value=%s><input name=email value=%s>
			<input type=checkbox name=admin %s><select name=groups multiple><option %s>staff</select></form>`, token, email, box, option)
	}
	start := form("1", "a@old", "", "selected")
	judgeLastCheck(t, "[readback.o]\nget = '/o'\nform = '#f'\nchanged = { email = 'a@new' }\n", []scenario{
		{"the field and the token changed", "", becomes(start, form("2", "a@new", "", "selected")), verified},
		{"nothing was saved", "", becomes(start, form("2", "a@old", "", "selected")), failed},
		{"a box was ticked too", "", becomes(start, form("2", "a@new", "checked", "selected")), failed},
		{"a group was dropped too", "", becomes(start, form("2", "a@new", "", "")), failed},
		{"there was no form at the start", "", becomes(markup("<p>Sign in"), form("2", "a@new", "", "selected")), unsettled},
	})
}

func TestARecordMayChangeOnlyInTheNamedFields(t *testing.T) {
	order := func(status string, total int) reply {
		return scripted.JSON(fmt.Sprintf(`{"order": {"status": %q, "sums": {"total": %d}}}`, status, total))
	}
	judgeLastCheck(t, "[readback.o]\nget = '/o'\nrecord = '$.order'\nchanged = { status = 'Ready' }\n", []scenario{
		{"the field changed", "", becomes(order("Draft", 5), order("Ready", 5)), verified},
		{"it was so already", "", becomes(order("Ready", 5), order("Ready", 5)), failed},
		{"another changed too", "", becomes(order("Draft", 5), order("Ready", 6)), failed},
		{"which is excepted", "except = '$.sums'", becomes(order("Draft", 5), order("Ready", 6)), verified},
		{"the record is null", "", becomes(order("Draft", 5), scripted.JSON(`{"order": null}`)), unsettled},
	})
}

func TestLinesAreComparedInTheirPlaces(t *testing.T) {
	page := func(first, second, rest string) reply {
		return markup("<h2>4817</h2><p>%s<h2>4818</h2><p>%s</p>%s", first, second, rest)
	}
	start := page("Draft", "Draft", "")
	const head = "[readback.o]\nget = '/o'\nlines = 'body'\nremoved = 'Draft'\nadded = [{ line = 'Ready', under = '4817' }]\n"
	judgeLastCheck(t, head, []scenario{
		{"the line changed", "", becomes(start, page("Ready", "Draft", "")), verified},
		{"on a rendered page", "render = true", becomes(start, page("Ready", "Draft", "")), verified},
		{"under the other record", "", becomes(start, page("Draft", "Ready", "")), failed},
		{"under both", "", becomes(start, page("Ready", "Ready", "")), failed},
		{"nothing changed", "", becomes(start, start), failed},
		{"a box was added", "", becomes(start, page("Ready", "Draft", "<input type=checkbox>")), failed},
		{"a clock is ignored", "ignore = 'At *'", becomes(start, page("Ready", "Draft", "At 12:00")), verified},
		{"a message is excepted", "except = '.flash'", becomes(start, page("Ready", "Draft", "<p class=flash>Saved")), verified},
	})
}

func TestPartsRefuseKeysThatDoNotFit(t *testing.T) {
	for keys, want := range map[string]string{
		"table = '#t'":                             "table needs key",
		"form = '#f'\nkey = 'id'":                  "key does not go with form",
		"lines = '##'":                             "is not a CSS selector",
		"lines = 'body'\nignore = '*'":             "would ignore every line",
		"lines = 'body'\nadded = [{ text = 'a' }]": "a line has no text",
		"key = 'id'\nexcept = 'nav'":               "except needs lines or record",
	} {
		_, err := policy.Parse("p.toml", []byte("origin = 'http://app.test'\n[readback.o]\nget = '/o'\n"+keys), policy.Options{})
		wantText(t, fmt.Sprint(err), want)
	}
}

// The start is read again whenever the credentials change, and the rest of a page may differ each time.
func TestBaselinesAreAlikeIfTheirPartIs(t *testing.T) {
	page := func(visit int, name string) reply {
		return markup("<p>Visit %d</p><form id=f><input name=name value=%s></form>", visit, name)
	}
	newCookie := func(r *run) { r.Credentials = tag }
	script := steps(serve("/o", page(1, "Bob"), page(2, "Bob"), page(3, "Bob")), baselines, newCookie, baselines,
		save, serve("/o", page(4, "Ada")), readBack)
	judgeLastCheck(t, "[readback.o]\nget = '/o'\nform = '#f'\nchanged = { name = 'Ada' }\n", []scenario{
		{"only the text around the form differs", "", script, verified},
	})
}
