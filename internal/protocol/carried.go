package protocol

import (
	"regexp"
	"strings"
)

// Carried is an HTTP request that travels in the body of another.
type Carried struct {
	Method string
	// Target may be relative to a root that only the server knows.
	Target string
}

var (
	batchPath   = regexp.MustCompile(`(?i)/(\$|%24|_)?(batch|composite)(/|$)`)
	requestLine = regexp.MustCompile(`(?m)^([A-Z]+) (\S+) HTTP/1\.[01]\r?$`)
)

// MayCarryRequests reports whether a path is one at which servers take a batch of HTTP requests.
func MayCarryRequests(path string) bool { return batchPath.MatchString(path) }

// CarriedRequests finds the requests in a multipart batch, or in JSON such as {"requests": [{"method": ..., "url": ...}]}.
func CarriedRequests(text []byte) (requests []Carried) {
	for _, line := range requestLine.FindAllSubmatch(text, -1) {
		requests = append(requests, Carried{string(line[1]), string(line[2])})
	}
	document := parse(text)
	items := outermostObjects(document)
	envelope, _ := document.(map[string]any)
	for _, member := range envelope {
		items = append(items, outermostObjects(member)...)
	}
	for _, item := range items {
		object, _ := item.(map[string]any)
		method, _ := object["method"].(string)
		for _, name := range []string{"url", "path", "relative_url", "relative_path"} {
			if target, _ := object[name].(string); target != "" && method != "" {
				requests = append(requests, Carried{strings.ToUpper(method), target})
			}
		}
	}
	return requests
}
