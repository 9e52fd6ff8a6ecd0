package evidence

// Doubt is a reason why a rendered page may show less than the record.
type Doubt struct {
	Kind DoubtKind `json:"kind"`
	// Method and URL name the request that it is about, if there is one.
	Method string `json:"method,omitempty"`
	URL    string `json:"url,omitempty"`
	// Detail is how that request was answered, or what was withheld.
	Detail string `json:"detail,omitempty"`
}

// DoubtKind is what happened to a rendered page.
type DoubtKind string

// The kinds of doubt.
const (
	DoubtRefused  DoubtKind = "refused"  // onlooker refused a request, because it could be a write
	DoubtFailed   DoubtKind = "failed"   // a request broke off, or was answered with an error
	DoubtMissing  DoubtKind = "missing"  // what a request asked for was not there, or had moved
	DoubtCached   DoubtKind = "cached"   // a request was answered with a cache's old copy
	DoubtPending  DoubtKind = "pending"  // a request had not been answered in full
	DoubtStream   DoubtKind = "stream"   // a socket or an event stream could have brought more
	DoubtHeld     DoubtKind = "held"     // onlooker held a socket message back
	DoubtBusy     DoubtKind = "busy"     // the page still had timers to run
	DoubtWithheld DoubtKind = "withheld" // the page was not given something that the agent's browser held
)
