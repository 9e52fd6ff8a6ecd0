package facts

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"onlooker/internal/evidence"
)

const (
	monthPattern = `(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?`
	datePattern  = `(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|` +
		monthPattern + ` \d{1,2},? \d{4}|\d{1,2} ` + monthPattern + `,? \d{4})`
	// clockPattern has a group for the minutes.
	clockPattern = `\d{1,2}:(\d\d)(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\b\.?)?(?:Z|[+-]\d\d:?\d\d)?`
	agoPattern   = `\b(?:just now|(?:\d+|an?|a few|less than a) ?(?:s|m|h|(?:sec|second|moment|min|minute|hour|day)s?) ago)\b`
	// countPattern is a time as one number: since 1970, or as its digits from the year on.
	countPattern = `\b\d{10,17}(?:\.\d+)?\b`
)

var (
	timeInText = regexp.MustCompile(
		`(?i)(?:` + datePattern + `(?:,? at |,? |T))?` + clockPattern + `|` + agoPattern + `|` + countPattern)
	stampWords = regexp.MustCompile(`(?i)\blast (modified|updated|edited|saved|changed)\b`)
	digits     = regexp.MustCompile(`\d+`)
	dateInText = regexp.MustCompile(`(?i)` + datePattern)
	wordOrGap  = regexp.MustCompile(`[\pL\pN]+|[^\pL\pN]`)
	manyStars  = regexp.MustCompile(`\*([.,]?\*)+`)
)

// period is when a survey ran.
type period struct{ from, to time.Time }

// noiseIn tells a change that is only a time or a secret. typed is all that was typed in the run.
func (p period) noiseIn(c Change, typed []string) Noise {
	if c.Kind != Changed {
		return ""
	}
	was, is := textOf(c.Before), textOf(c.After)
	onlySecretDiffers := evidence.HasTag(is) && fits(withoutTags(is), was)
	times := timeInText.FindAllStringSubmatch(is, -1)
	isPresent := slices.ContainsFunc(times, p.isNow)
	wasTyped := slices.ContainsFunc(times, func(found []string) bool { return slices.Contains(typed, found[0]) })
	rest := withoutTimes(is)
	onlyTimeMoved := withoutTimes(was) == rest || was == "" && rest == "*"
	isStamp := stampWords.MatchString(was) && stampWords.MatchString(is) // it may name who made the change, too
	switch {
	case onlySecretDiffers, NamesToken(c.Field):
		return Secret
	case wasTyped, !isPresent:
	case onlyTimeMoved, isStamp:
		return Clock
	}
	return ""
}

func textOf(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

func withoutTimes(text string) string { return timeInText.ReplaceAllString(text, "*") }

func withoutTags(text string) string {
	pieces := evidence.SplitTags(text)
	for i := 1; i < len(pieces); i += 2 {
		pieces[i] = "*"
	}
	return strings.Join(pieces, "")
}

// isNow reports whether a match of timeInText may lie in the period, in any time zone.
func (p period) isNow(found []string) bool {
	text, minutes := found[0], found[1]
	from, to := p.from.Add(-time.Minute), p.to.Add(time.Minute)
	if minutes != "" {
		const zoneStep = 30 // nearly all zones differ by a multiple of this many minutes
		minute, _ := strconv.Atoi(minutes)
		sinceStart := (minute - from.Minute() + 60) % zoneStep
		return mayBeToday(text, from) && sinceStart <= int(to.Sub(from).Minutes())+1
	}
	const epochDigits, day = 10, 24 * time.Hour
	seconds, err := strconv.ParseInt(text[:min(len(text), epochDigits)], 10, 64)
	if err != nil {
		return true // it says how long ago
	}
	hour, err := time.Parse("2006010215", text[:epochDigits])
	isEpochNow := from.Unix() <= seconds && seconds <= to.Unix()
	return isEpochNow || err == nil && hour.Sub(from).Abs() < day
}

// mayBeToday reports whether a time has no date, or one with the year and the day of some zone's today.
func mayBeToday(text string, now time.Time) bool {
	date := dateInText.FindString(text)
	if date == "" {
		return true
	}
	var numbers []int
	for _, each := range digits.FindAllString(date, -1) {
		number, _ := strconv.Atoi(each)
		numbers = append(numbers, number)
	}
	const farthestZone = 14 * time.Hour
	return slices.ContainsFunc([]time.Time{now.Add(-farthestZone), now, now.Add(farthestZone)}, func(day time.Time) bool {
		hasYear := slices.Contains(numbers, day.Year()) || slices.Contains(numbers, day.Year()%100)
		hasMonth := slices.Contains(numbers, int(day.Month())) || strings.Contains(date, day.Format("Jan"))
		return hasYear && hasMonth && slices.Contains(numbers, day.Day())
	})
}

// LinePattern returns a pattern for ignore that fits both forms of a line that varies, or "" if they have
// nothing in common.
func LinePattern(before, after string) string {
	mask := func(line string) []string { return wordOrGap.FindAllString(withoutTimes(withoutTags(line)), -1) }
	a, b := mask(before), mask(after)
	var pattern strings.Builder
	var next pair
	for _, kept := range append(commonLines(a, b), pair{len(a), len(b)}) {
		if kept != next {
			pattern.WriteByte('*')
		}
		if kept.before < len(a) {
			pattern.WriteString(a[kept.before])
		}
		next = pair{kept.before + 1, kept.after + 1}
	}
	text := manyStars.ReplaceAllString(pattern.String(), "*")
	if strings.Trim(text, "* .,") != "" {
		return text
	}
	// A line that is only a clock keeps its punctuation.
	if shape := digits.ReplaceAllString(after, "*"); fits(shape, before) && strings.Trim(shape, "* .,") != "" {
		return shape
	}
	return ""
}
