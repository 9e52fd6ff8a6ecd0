package facts

import (
	"slices"

	"onlooker/internal/evidence"
)

// Seen makes a source of answers that the browser itself got from one address, for a session that had no survey.
// before may be nil. Nothing is known to vary by itself, since nothing was read twice.
func Seen(history *evidence.History, bodies evidence.Bodies, before, after *evidence.Exchange) *Source {
	s := &Source{URL: Address(after.Request.URL), survey: &circumstances{}}
	s.survey.period = period{history.Records[0].Time, history.Records[len(history.Records)-1].Time}
	for _, x := range []*evidence.Exchange{before, after} {
		if x != nil {
			s.add(&Reading{Began: x.Sent, Ended: x.Ended, Status: x.Status(), ByBrowser: true}, x.ResponseBody(), bodies)
		}
	}
	if len(s.Readings) == 0 || s.Readings[len(s.Readings)-1].Began != after.Sent {
		return nil
	}
	s.survey.acts = []act{{after.Sent, after.Sent}}
	if len(s.Readings) == 1 {
		s.survey.acts = nil
	}
	s.compareWithin(s.Readings)
	return s
}

// HoldsPresentTime reports whether some text has a time in it that may lie in the source's session.
func (s *Source) HoldsPresentTime(text string) bool {
	return slices.ContainsFunc(timeInText.FindAllStringSubmatch(text, -1), s.survey.isNow)
}

// BetweenTimes returns the parts of a text that are neither times nor secrets.
func BetweenTimes(text string) (parts []string) {
	for i, plain := range evidence.SplitTags(text) {
		if isTag := i%2 == 1; !isTag {
			parts = append(parts, timeInText.Split(plain, -1)...)
		}
	}
	return parts
}
