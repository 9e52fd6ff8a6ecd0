package receipts

import "onlooker/internal/evidence"

// These aliases let a program in another module name what a Receipt holds, and what Issue and WriteBundle take.
type (
	// Record is one entry of a session's history. Exactly one of its pointer fields is set.
	Record = evidence.Record
	// Chain is a position in the hash chain: a record's number and hash.
	Chain = evidence.Chain
	// Stretch is a run of consecutive records, with the exact bytes that were stored.
	Stretch = evidence.Stretch
	// History is a session's records, with the proxy's and the browser's accounts of each request joined.
	History = evidence.History
	// Exchange is one request of a History, with all that is known of it.
	Exchange = evidence.Exchange
	// Body describes a body. Its bytes are found in Bodies, by its Digest.
	Body = evidence.Body
	// Bodies finds a body's bytes by their SHA-256 in hex. Its one method is Body(digest string) ([]byte, bool).
	Bodies = evidence.Bodies
	// BodyMap is Bodies held in memory.
	BodyMap = evidence.BodyMap
)
