package render

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"onlooker/daemon/internal/signin"
)

var (
	word = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	// varying finds the numbers and identifiers that differ between two visits.
	varying = regexp.MustCompile(`[\w-]*\d[\w-]*`)
	// controlFrame fits socket.io's connect, ping, pong and upgrade, and SignalR's ping.
	controlFrame = regexp.MustCompile(`^([235](probe)?|40([/{].*)?|\{"type":6\}\x1e)$`)

	readingWords = strings.Fields(`auth authenticate connect fetch get heartbeat hello init join list load
		ping pong protocol query sub subscribe subscription watch`)
	writingWords = strings.Fields(`add append approve archive cancel clear commit create delete destroy edit increment insert
		mark move mutate mutation patch post publish put remove rename reset save send set submit toggle update upsert write`)
)

// onlyAsks reports whether a socket message may be sent: whether it is what any visit sends to get its data.
// isFirst means that it is the first on its socket.
func onlyAsks(message string, isFirst bool, agent signin.Rendering) bool {
	if controlFrame.MatchString(message) {
		return true
	}
	if agent.Typed.In(message) && !slices.Contains(agent.Openings, message) {
		return false
	}
	fitsOpening := slices.ContainsFunc(agent.Openings, func(opening string) bool { return outline(opening) == outline(message) })
	if isBinary(message) {
		// A baseline is read before the agent has opened any socket, so the first message needs no precedent.
		return fitsOpening || isFirst
	}
	words := word.FindAllString(message, -1)
	reads, writes := hasAny(words, readingWords), hasAny(words, writingWords)
	if writes {
		// A subscription may well be to an event called "update".
		return fitsOpening && reads
	}
	return fitsOpening || reads
}

func hasAny(words, wanted []string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return slices.Contains(wanted, strings.ToLower(w)) })
}

// outline is what two messages of one kind have in common. A binary message begins with its kind.
func outline(message string) string {
	if isBinary(message) {
		return message[:1]
	}
	return varying.ReplaceAllString(message, "0")
}

func isBinary(message string) bool {
	const separators = "\t\n\r\x1e"
	isControl := func(c rune) bool { return c < ' ' && !strings.ContainsRune(separators, c) }
	// STOMP ends each text frame with a NUL.
	return !utf8.ValidString(message) || strings.ContainsFunc(strings.TrimSuffix(message, "\x00"), isControl)
}
