package draft

import (
	"net/http"
	"regexp"
	"slices"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy"
)

// lookingChecks are for a run in which no write was the task's. They say where it ended and what it asked for.
func (r *run) lookingChecks() (checks []table) {
	page := r.lastPage()
	if page != nil {
		checks = append(checks, table{
			comment: "No write was seen to be the task's, so the run is judged by where it ended. " +
				"Add the text that it was to find.",
			name: r.names.take("page.", "end", ""),
			lines: []string{
				"path = " + policy.Quote(webtext.Unescape(webtext.ParseURL(page.URL).Path)),
				"title = " + policy.Quote(page.Title),
			},
		})
	}
	if c := r.lastQuestion(page); c != nil {
		checks = append(checks, table{
			comment: "The last thing that the agent asked for.",
			name:    r.names.take("request.", "read", ""),
			lines:   r.patternOf(c, nothing).lines(),
		})
	}
	// An input that leaves no record, such as a script's, may be behind any of these.
	sent := where(r.callsIn(own), func(c *call) bool { return c.Type() != "ping" && c.Response != nil && !c.wasRefused() })
	for _, kind := range groupBy(sent, r.kindsOf(sent)) {
		checks = append(checks, table{
			comment: "The page sent this with no input before it. Remove the check if it is no part of the task.",
			name:    r.names.take("request.", "sent", ""),
			lines:   r.commonPattern(kind).lines(),
		})
	}
	return checks
}

func (r *run) lastPage() *evidence.State {
	for _, record := range slices.Backward(r.History.Of(evidence.KindState)) {
		u := webtext.ParseURL(record.State.URL)
		if slices.Contains(r.origins, u.Origin) && !evidence.HasTag(u.Path+record.State.Title) {
			return record.State
		}
	}
	return nil
}

// lastQuestion is the last read of a page or of data that says more than the last page's path does, or nil.
func (r *run) lastQuestion(page *evidence.State) *call {
	pages := newPageTimes(r.History)
	queries := map[*evidence.Exchange]*call{}
	for _, c := range r.callsIn(query) {
		queries[c.Exchange] = c
	}
	for _, x := range slices.Backward(r.History.Exchanges) {
		isRead := x.Request.Method == http.MethodGet || queries[x] != nil
		if !r.reached(x) || !isRead || !holdsData(x) {
			continue
		}
		isLastPage := page != nil && x.URL == webtext.ParseURL(page.URL)
		wasAskedFor := page == nil || isLastPage || pages.causeOf(x) != nil
		switch {
		case isLastPage && x.URL.Query == "":
			return nil
		case queries[x] != nil && pages.causeOf(x) != nil:
			return queries[x]
		case queries[x] == nil && wasAskedFor:
			return r.split(x)[0]
		}
	}
	return nil
}

var digits = regexp.MustCompile(`\d+`)

func (r *run) downloadChecks() []table {
	for _, record := range slices.Backward(r.History.Of(evidence.KindDownload)) {
		d := record.Download
		if d.State != evidence.DownloadCompleted || evidence.HasTag(d.Name) {
			continue
		}
		// A name often has today's date in it. Any other number may say which record it is.
		year := record.Time.Format("2006")
		name := policy.Quote(d.Name)
		if at := regexp.MustCompile(year + `[\d_.T:-]*\d`).FindStringIndex(d.Name); at != nil {
			date := digits.ReplaceAllLiteralString(regexp.QuoteMeta(d.Name[at[0]:at[1]]), `\d+`)
			before, after := regexp.QuoteMeta(d.Name[:at[0]]), regexp.QuoteMeta(d.Name[at[1]:])
			name = "{ matches = " + policy.Quote("^"+before+date+after+"$") + " }"
		}
		check := table{comment: "The file is downloaded.", name: r.names.take("download.", "file", "")}
		check.lines = []string{"name = " + name}
		return []table{check}
	}
	return nil
}
