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

func newCircumstances(history *evidence.History, bodies evidence.Bodies, sources []*Source) *circumstances {
	c := &circumstances{period: period{history.Records[0].Time, history.Records[len(history.Records)-1].Time}}
	var acts []*evidence.Exchange
	for _, x := range history.Exchanges {
		isSurveyed := slices.ContainsFunc(sources, func(s *Source) bool { return s.isReadBy(x, bodies) })
		if x.ToServer() && !x.Inherited && !isSurveyed && MayAct(history, x) != "" {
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
	signsOut = regexp.MustCompile(`(?i)(log|sign)[_-]?(out|off)`)
	signsIn  = regexp.MustCompile(`(?i)(log|sign)[_-]?in|/(callback|sessions?|sso)/?($|\?)`)
)

// signIns finds the requests that changed who the browser is. One that carries a typed password does, until some
// password has been answered with a cookie: a later one is more likely to be that of a new account. One without
// a password must both set a cookie and say so in its address.
func signIns(history *evidence.History, bodies evidence.Bodies, acts []*evidence.Exchange) (numbers []uint64) {
	var passwords []string
	for _, record := range history.Of(evidence.KindAction) {
		if record.Action.Secret && evidence.IsTag(record.Action.Value) {
			passwords = append(passwords, record.Action.Value)
		}
	}
	isSignedIn := false
	for _, x := range acts {
		sent, _ := x.RequestBody().Load(bodies)
		hasPassword := slices.ContainsFunc(evidence.SplitTags(string(sent)), func(piece string) bool {
			return slices.Contains(passwords, piece)
		})
		setsCookie := x.Response != nil && len(x.Response.Header.SetCookies()) > 0
		saysSo := signsIn.MatchString(x.URL.Target())
		switch {
		case signsOut.MatchString(x.URL.Target()):
			numbers, isSignedIn = append(numbers, x.Sent), false
		case hasPassword && (saysSo || !isSignedIn), setsCookie && saysSo:
			isRefusedForm := x.Type() == "document" && x.Status() == http.StatusOK
			numbers, isSignedIn = append(numbers, x.Sent), x.Status() < http.StatusBadRequest && !isRefusedForm
		}
	}
	return numbers
}
