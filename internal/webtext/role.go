package webtext

import (
	"regexp"
	"strings"
)

// Role is what a request's header is for, as far as its name tells.
type Role int

// The roles of a request's header.
const (
	// OfRequest belongs to one request: it is the browser's own, or a condition, a range, a trace,
	// an idempotency key, a method override, or a way to ask for part of a page.
	OfRequest Role = iota
	// OfAPI is any other that a page adds, such as a version or X-Requested-With.
	OfAPI
	// Scope chooses whose records are meant: a tenant, a workspace.
	Scope
	// Token signs a request in, or shows that it is not forged.
	Token
	// Signature signs one request in, and is no good for another.
	Signature
)

// NamesCaller reports whether a server may show other records, or none, to a request without such a header.
func (r Role) NamesCaller() bool { return r >= Scope }

var roles = []struct {
	role  Role
	names *regexp.Regexp
}{
	{OfRequest, regexp.MustCompile(`^(:|(sec|if|content|proxy|access-control|accept|hx|next|turbo)-)|` +
		`^x-(up|b3|forwarded|datadog|onlooker)-|` +
		`^x-(inertia|pjax|livewire|turbo|client-data)|idempoten|trace|correlation|request-?(id|start)|override|method|` +
		`(^|-)(range|page|limit|offset|cursor|fields|nonce|timestamp|date|action|operation|target|upload|file-?name)(-|$)`)},
	{Signature, regexp.MustCompile(`signature|hmac|^dpop$`)},
	{Token, regexp.MustCompile(`authorization$|token$|api-?key$|[cx]srf|(^|-)(auth|jwt|session(-?id)?)$`)},
	{Scope, regexp.MustCompile(`tenant|workspace|` +
		`(^|-)(org|organi[sz]ation|account|project|team|company|site|store|shop|space|realm|user)(-?(id|slug|name))?$`)},
}

var browserHeaders = strings.Fields(`accept accept-encoding accept-language baggage cache-control connection cookie date dnt
	downlink dpr ect expect host keep-alive last-event-id newrelic origin ping-from ping-to pragma prefer priority purpose
	referer rsc rtt save-data service-worker te trailer transfer-encoding upgrade upgrade-insecure-requests user-agent via`)

var isBrowsers = func() map[string]bool {
	set := map[string]bool{}
	for _, name := range browserHeaders {
		set[name] = true
	}
	return set
}()

// RoleOf tells a request header's role from its name.
func RoleOf(name string) Role {
	name = strings.ToLower(name)
	switch {
	case isBrowsers[name], strings.HasPrefix(name, "sec-"):
		return OfRequest
	case name == "authorization": // it is on most requests, and the patterns below are slow to rule it in
		return Token
	case name == "accept-version", name == "accept-profile":
		return OfAPI
	}
	for _, known := range roles {
		if known.names.MatchString(name) {
			return known.role
		}
	}
	return OfAPI
}
