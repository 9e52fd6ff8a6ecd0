package proxy

import (
	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

// These aliases let a program in another module name what a Recorder or a Gate is given.
type (
	// Record is one thing that the proxy saw. Exactly one of its pointer fields is set.
	// Its N, Time and Kind are left for the Recorder to fill in.
	Record = evidence.Record
	// Request is a request's method, URL and header.
	Request = evidence.Request
	// Upload is a request's body.
	Upload = evidence.Upload
	// Response is a response's status and header.
	Response = evidence.Response
	// Message is a WebSocket message or a server-sent event.
	Message = evidence.Message
	// End closes an exchange, with the response's body or an error.
	End = evidence.End
	// Gap says that some traffic could not be read.
	Gap = evidence.Gap
	// Body holds decoded bytes in Data. If they are not the whole body, Lost says why.
	Body = evidence.Body
	// Header is a list of header fields, sorted by name.
	Header = webtext.Header
)
