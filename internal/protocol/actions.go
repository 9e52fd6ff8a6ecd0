package protocol

import (
	"regexp"

	"onlooker/internal/webtext"
)

var (
	// actionPrefix is the number of the argument, which React puts before each name of a form that it passes to an action.
	actionPrefix = regexp.MustCompile(`^_?\d+_`)
	fallbackName = regexp.MustCompile(`^\$ACTION_(ID_\w+|REF_\w+|KEY|\w+:\d+)$`)
)

// NameInForm returns the name that a request's field has in the page. A server action sends owner as _1_owner.
func NameInForm(header webtext.Header, name string) string {
	if !callsAction(header) {
		return name
	}
	return actionPrefix.ReplaceAllString(name, "")
}

// NamesActionFallback recognises the hidden fields with which React names a form's action for a browser without
// scripts. A form has them only if the server rendered it, so not when it was reached by a link inside the application.
func NamesActionFallback(name string) bool { return fallbackName.MatchString(name) }

// IsUnusedFallback reports whether a request has such a field although a header names its action, as the server
// then goes by the header alone.
func IsUnusedFallback(header webtext.Header, name string) bool {
	return callsAction(header) && NamesActionFallback(NameInForm(header, name))
}

func callsAction(header webtext.Header) bool { return header.Get("Next-Action") != "" }
