package facts

import (
	"cmp"
	"math"
	"net/http"
	"regexp"
	"slices"

	"onlooker/internal/evidence"
)

// circumstances are what happened around a survey's readings.
type circumstances struct {
	period
	// acts are the stretches of records in which the browser may have changed something.
	acts    []act
	signIns []uint64
	typed   []string
}

type act struct{ began, ended uint64 }

func newCircumstances(history *evidence.History, bodies evidence.Bodies) *circumstances {
	c := &circumstances{period: period{history.Records[0].Time, history.Records[len(history.Records)-1].Time}}
	var acts []*evidence.Exchange
	for _, x := range history.Exchanges {
		mayAct := MayAct(history, x) != "" && Query(x, bodies) == nil
		if mayAct && x.ToServer() && !x.Inherited {
			acts, c.acts = append(acts, x), append(c.acts, act{x.Sent, cmp.Or(x.Answered, x.Ended, math.MaxUint64)})
		}
	}
	for _, record := range history.Of(evidence.KindMessage) {
		if record.Message.Direction == evidence.Sent {
			c.acts = append(c.acts, act{record.N, record.N})
		}
	}
	for _, record := range history.Of(evidence.KindAction) {
		if record.Action.Kind == evidence.ActionType {
			c.typed = append(c.typed, record.Action.Value)
		}
	}
	c.signIns = signIns(history, bodies, acts)
	return c
}

func (c *circumstances) actedBetween(a, b *Reading) bool {
	return slices.ContainsFunc(c.acts, func(x act) bool { return x.ended > a.Began && x.began < b.Ended })
}

// actedBefore leaves signing in out.
func (c *circumstances) actedBefore(r *Reading) bool {
	return slices.ContainsFunc(c.acts, func(x act) bool { return x.began < r.Ended && !slices.Contains(c.signIns, x.began) })
}

// byUser splits readings at each sign-in and sign-out.
func (c *circumstances) byUser(readings []*Reading) (groups [][]*Reading) {
	last := -1
	for _, r := range readings {
		user := 0
		for _, x := range c.acts {
			if x.ended <= r.Began && slices.Contains(c.signIns, x.began) {
				user++
			}
		}
		if user != last {
			groups, last = append(groups, nil), user
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], r)
	}
	return groups
}

var (
	saysSignOut = regexp.MustCompile(`(?i)(^|[^a-z])((log|sign)[_-]?out|log[_-]?off)($|[^a-z])`)
	saysSignIn  = regexp.MustCompile(`(?i)(^|[^a-z])(log|sign)[_-]?in($|[^a-z])`)
	saysSession = regexp.MustCompile(`(?i)/(callback|sessions?|sso)/?$`)
)

// signIns finds the requests that changed who the browser is. Taking the task itself for one would hide its
// changes, so a password alone is not enough: it may be that of a new account.
func signIns(history *evidence.History, bodies evidence.Bodies, acts []*evidence.Exchange) (numbers []uint64) {
	passwords := map[string]bool{}
	for _, record := range history.Of(evidence.KindAction) {
		if record.Action.Secret && evidence.IsTag(record.Action.Value) {
			passwords[record.Action.Value] = true
		}
	}
	isSignedIn := false
	for _, x := range acts {
		if saysSignOut.MatchString(x.URL.Target()) {
			numbers, isSignedIn = append(numbers, x.Sent), false
		} else if saysSignIn.MatchString(x.URL.Target()) || !isSignedIn && looksLikeSignIn(x, bodies, passwords) {
			isRefusedForm := x.Type() == "document" && x.Status() == http.StatusOK
			numbers, isSignedIn = append(numbers, x.Sent), x.Status() < http.StatusBadRequest && !isRefusedForm
		}
	}
	return numbers
}

func looksLikeSignIn(x *evidence.Exchange, bodies evidence.Bodies, passwords map[string]bool) bool {
	setsCookie := x.Response != nil && len(x.Response.Header.SetCookies()) > 0
	sent, _ := x.RequestBody().Load(bodies)
	typed := slices.DeleteFunc(evidence.SplitTags(string(sent)), func(piece string) bool { return !passwords[piece] })
	if len(typed) != 1 { // a new password is typed twice
		return setsCookie && saysSession.MatchString(x.URL.Path)
	}
	answer, _ := x.ResponseBody().Load(bodies)
	givesCredential := setsCookie || evidence.HasTag(string(answer))
	// A form may leave the cookie as it was, and change only what it stands for.
	return givesCredential || x.Type() == "document" || saysSession.MatchString(x.URL.Path)
}
