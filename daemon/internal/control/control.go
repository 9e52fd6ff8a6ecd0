// Package control carries calls between a client and a host, over a private Unix socket.
//
// A call is POST /v1/OPERATION with a JSON body. The answer is a stream of JSON values: any number with
// progress, then one with the result or an error. Package daemon defines the operations.
package control

import (
	"encoding/json"

	"onlooker/daemon/internal/store"
	"onlooker/internal/evidence"
)

// event is one value of an answer.
type event struct {
	Progress json.RawMessage `json:"progress,omitempty"`
	Started  json.RawMessage `json:"started,omitempty"`
	Result   json.RawMessage `json:"result,omitempty"`
	Error    string          `json:"error,omitempty"`
	// Kind names an error that callers test for.
	Kind string `json:"kind,omitempty"`
}

var errorKinds = map[string]error{"no-session": store.ErrNoSession, "tampered": evidence.ErrBrokenChain}

// remoteError is a host's error, which still answers errors.Is for the kinds that matter.
type remoteError struct {
	text string
	kind error
}

func (e remoteError) Error() string { return e.text }
func (e remoteError) Unwrap() error { return e.kind }
