// Package demo has a scripted agent work the Request Desk, and judges the work with a weak policy and a full one.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"onlooker/daemon"
	"onlooker/internal/desk"
	"onlooker/internal/evidence"
	"onlooker/policy"
)

// toastPolicy believes the page, as the agent does.
//
//go:embed toast.toml
var toastPolicy []byte

// Trial is one run of the task, judged in two ways, beside the truth.
type Trial struct {
	Toast policy.Verdict  `json:"toast"`
	Full  *daemon.Outcome `json:"full"`
	// Stored is the status that the server holds, read from its own memory.
	Stored string `json:"stored"`
}

// Done reports whether the task was really done.
func (t Trial) Done() bool { return t.Stored == "Ready" }

// Right reports whether a verdict agrees with the server.
func (t Trial) Right(verdict policy.Verdict) bool {
	if t.Done() {
		return verdict == policy.Verified
	}
	return verdict == policy.Failed
}

// Try runs the task once, on a fresh desk and in a fresh browser. terms supplies all but the policy.
func Try(ctx context.Context, home daemon.Home, client *daemon.Client, terms daemon.Terms, dropsWrite bool) (Trial, error) {
	app, err := desk.Serve(dropsWrite)
	if err != nil {
		return Trial{}, err
	}
	defer app.Close()
	terms.Policy, terms.PolicyName, terms.Vars = desk.Policy, "request-desk.toml", map[string]string{"base": app.URL}
	run, err := client.Run(ctx, terms)
	if err != nil {
		return Trial{}, err
	}
	workErr := Work(ctx, run.CDPWebSocket, app.URL)
	full, err := run.Finish(daemon.Judging{Claim: "The request is marked ready.", StopReason: "the agent saw the toast"})
	if err = errors.Join(workErr, err); err != nil {
		return Trial{}, fmt.Errorf("the demo's agent could not do its task: %w", err)
	}

	recording, err := home.Recording(run.Session)
	if err != nil {
		return Trial{}, err
	}
	terms.Policy, terms.PolicyName = toastPolicy, "toast.toml"
	byToast, err := home.Rejudge(recording, daemon.Verification{Terms: terms})
	if err != nil {
		return Trial{}, err
	}
	toast := policy.Judge(byToast.Policy, evidence.Join(byToast.Stretch.Records), byToast.Bodies)
	return Trial{Toast: toast.Verdict, Full: full, Stored: app.Newest().Status}, nil
}
