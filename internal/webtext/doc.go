// Package webtext reads the text of the web as browsers and servers do: URLs, headers, forms, charsets,
// content encodings, JSON and event streams. It is lenient where they are, because evidence must never
// be dropped for being odd. It knows nothing of records, and does no I/O.
package webtext

// MaxSize is the most that is read of one body or event, once decoded.
const MaxSize = 32 << 20
