package mcpserver

import (
	"context"
	"errors"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"onlooker/daemon"
	"onlooker/internal/har"
	"onlooker/internal/tomldoc"
)

type verifyInput struct {
	policyInput
	URL     string `json:"url,omitempty" jsonschema:"source: open this page in a fresh browser that is signed in to nothing"`
	Since   string `json:"since,omitempty" jsonschema:"source: what the daemon recorded in this last while, such as 10m"`
	Session string `json:"session,omitempty" jsonschema:"source: a recorded session, judged offline"`
	HAR     string `json:"har,omitempty" jsonschema:"source: a HAR file's path, judged offline"`

	ExpectURL      string `json:"expect_url,omitempty" jsonschema:"the page's address contains this"`
	ExpectTitle    string `json:"expect_title,omitempty" jsonschema:"the page's title contains this"`
	ExpectText     string `json:"expect_text,omitempty" jsonschema:"the page shows this"`
	ExpectRequest  string `json:"expect_request,omitempty" jsonschema:"the server accepted this request, written as METHOD /path"`
	ExpectReadback string `json:"expect_readback,omitempty" jsonschema:"a fresh GET has some text, written as /path=TEXT"`
	ExpectNoErrors bool   `json:"expect_no_errors,omitempty" jsonschema:"there was no console error and no failed request"`
	Origin         string `json:"origin,omitempty" jsonschema:"the application's origin, if not the page's"`
}

func given(values ...string) []string {
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}

func (t *tools) verify(ctx context.Context, _ *mcp.CallToolRequest, in verifyInput) (*mcp.CallToolResult, any, error) {
	if len(given(in.URL, in.Since, in.Session, in.HAR)) != 1 {
		return nil, nil, errors.New("give exactly one source: url, since, session or har")
	}
	terms, err := t.terms(ctx, in.policyInput)
	if err != nil {
		return nil, nil, err
	}
	terms.Receipt = "" // the file that the user named with --receipt is for the session's receipt
	terms.Headless = true
	expect := daemon.Expectations{
		Origin:   in.Origin,
		URL:      given(in.ExpectURL),
		Title:    given(in.ExpectTitle),
		Text:     given(in.ExpectText),
		Request:  given(in.ExpectRequest),
		Readback: given(in.ExpectReadback),
		NoErrors: in.ExpectNoErrors,
	}
	hasCriteria, hasPolicy := !expect.Empty(), terms.PolicyName != ""
	if hasCriteria == hasPolicy {
		return nil, nil, errors.New("give either a policy or expect_ criteria; where the user has pinned a policy, give neither")
	}
	return verdict(t.judgeSource(ctx, in, daemon.Verification{Terms: terms, Expect: expect}))
}

func (t *tools) judgeSource(ctx context.Context, in verifyInput, v daemon.Verification) (_ *daemon.Outcome, err error) {
	switch {
	case in.Session != "":
		recording, err := t.home.Recording(in.Session)
		if err != nil {
			return nil, err
		}
		return t.home.VerifyRecording(recording, v)
	case in.Since != "":
		v.Since, err = tomldoc.ParseDuration(in.Since)
		if err != nil {
			return nil, err
		}
		client, err := daemon.Dial(t.home)
		if err != nil {
			return nil, err
		}
		return client.VerifySince(ctx, v)
	}
	host, err := daemon.Embed(t.home)
	if err != nil {
		return nil, err
	}
	defer host.Close()
	if in.URL != "" {
		return host.VerifyURL(ctx, in.URL, v, func(daemon.Progress) {})
	}
	file, err := har.Open(in.HAR)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return host.Import(file.Read, v)
}
