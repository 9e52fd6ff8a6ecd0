// Package policy parses the policy language and judges a history against it.
//
// Most callers need two functions. [Parse] reads a policy and lists every fault with its line. [Judge]
// gives the [Result] for a session's records. Programs get those records from a receipt (package
// receipts) or a recording (package daemon). docs/policy.md describes the language.
//
// Judging is a pure function of the policy and the records: this package reads no clock, file or
// network, so a receipt is judged the same everywhere. Where a check needs the application to be read,
// [Policy.WantedReads] and [Policy.WantedBaselines] say what to read. The caller sends those reads,
// records them, and asks again until none is wanted.
//
// Each kind of check is one file, check_KIND.go, and one line of the table in kinds.go.
package policy
