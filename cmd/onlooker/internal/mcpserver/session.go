package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"onlooker/daemon"
	"onlooker/policy"
)

type policyInput struct {
	Policy string            `json:"policy,omitempty" jsonschema:"the name of a policy in the policies folder, a file's path, or a policy's TOML text"`
	Vars   map[string]string `json:"vars,omitempty" jsonschema:"values for the policy's variables"`
	Labels map[string]string `json:"labels,omitempty" jsonschema:"labels for the receipt, such as the model"`
}

// terms combines what the user gave with what the agent gives. The user's always stands.
func (t *tools) terms(ctx context.Context, in policyInput) (daemon.Terms, error) {
	terms := t.given
	terms.Labels = merged(in.Labels, t.given.Labels)
	if t.given.PolicyName != "" {
		if in.Policy != "" || len(in.Vars) > 0 {
			return terms, errors.New("the user has pinned the policy and its variables, and they cannot be replaced; leave policy and vars out")
		}
		return terms, nil
	}
	terms.PolicyFrom, terms.Vars = daemon.FromAgent, merged(in.Vars, t.given.Vars)
	switch {
	case in.Policy == "":
		return terms, nil
	case strings.Contains(in.Policy, "\n"):
		terms.Policy, terms.PolicyName = []byte(in.Policy), "agent.toml"
	case isOtherFile(in.Policy): // the parser's errors would quote it
		return terms, errors.New("a policy's file must end in .toml")
	default:
		file, err := t.home.FindPolicy(ctx, in.Policy)
		if err != nil {
			return terms, err
		}
		if terms.Policy, terms.PolicyName = file.Text, file.Path; file.Path != in.Policy && len(in.Vars) == 0 {
			terms.PolicyFrom = daemon.ChosenByAgent
		}
	}
	p, err := policy.Parse(terms.PolicyName, terms.Policy, policy.Options{Vars: terms.Vars, Accept: terms.Accept})
	if err != nil {
		return terms, err
	}
	// An agent that could write the origin and name a variable could send any secret of the user's anywhere.
	if terms.PolicyFrom == daemon.FromAgent && len(p.Environment()) > 0 {
		return terms, errors.New("a policy that reads ${env:…} must be named from the policies folder, without vars, or be given to onlooker mcp --policy")
	}
	terms.Env = daemon.Environment(p.Environment())
	return terms, nil
}

func isOtherFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && filepath.Ext(path) != ".toml"
}

func merged(base, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}

func (t *tools) start(ctx context.Context, _ *mcp.CallToolRequest, in policyInput) (*mcp.CallToolResult, any, error) {
	if open, err := t.home.OpenSession(os.Getenv("ONLOOKER_SESSION")); err == nil {
		if in.Policy != "" || len(in.Vars) > 0 {
			return nil, nil, fmt.Errorf("session %s is open, and its pinned policy cannot be replaced; do its task (%s), then call session_check", open.ID, cmp.Or(open.Task, "see session_check"))
		}
		return t.rejoin(ctx, open)
	}
	terms, err := t.terms(ctx, in)
	if err != nil {
		return nil, nil, err
	} else if terms.PolicyName == "" {
		return nil, nil, errors.New("give policy: a name in the policies folder, a path, or TOML text")
	}
	client, err := t.ensureDaemon()
	if err != nil {
		return nil, nil, err
	}
	started, err := client.Start(ctx, terms)
	if err != nil {
		return nil, nil, err
	}
	return opened(started)
}

// rejoin tells the agent of a session that is open already, and where its browser is.
func (t *tools) rejoin(ctx context.Context, open daemon.SessionInfo) (*mcp.CallToolResult, any, error) {
	started := &daemon.Started{Session: open.ID, Task: open.Task}
	if open.Source == "run" { // it has a browser of its own, which only the agent's environment names
		started.Endpoints = daemon.Endpoints{CDPURL: os.Getenv("ONLOOKER_CDP_URL"), CDPWebSocket: os.Getenv("ONLOOKER_CDP_WS"),
			ProxyURL: os.Getenv("ONLOOKER_PROXY_URL"), CAFile: os.Getenv("ONLOOKER_CA_FILE")}
		return opened(started)
	}
	client, err := t.ensureDaemon()
	if err != nil {
		return nil, nil, err
	}
	status, err := client.Status(ctx)
	if err != nil {
		return nil, nil, err
	}
	started.Endpoints = status.Endpoints
	return opened(started)
}

func opened(started *daemon.Started) (*mcp.CallToolResult, any, error) {
	where := "in the browser at $ONLOOKER_CDP_URL"
	if started.CDPURL != "" {
		where = "in the browser at " + started.CDPURL
	} else if started.ProxyURL != "" {
		where = "through the proxy at " + started.ProxyURL
	}
	return answer(fmt.Sprintf("Session %s is open. Task: %s\nWork %s; nothing else is seen. Then call session_check.",
		started.Session, cmp.Or(started.Task, "as the policy says"), where), started)
}

type judgingInput struct {
	Session string `json:"session,omitempty" jsonschema:"by default the open one"`
	Claim   string `json:"claim,omitempty" jsonschema:"what you believe you have done, in a sentence; it goes into the receipt"`
}

func (t *tools) check(ctx context.Context, _ *mcp.CallToolRequest, in judgingInput) (*mcp.CallToolResult, any, error) {
	return verdict(t.judge(ctx, in, (*daemon.Client).Check))
}

func (t *tools) finish(ctx context.Context, _ *mcp.CallToolRequest, in judgingInput) (*mcp.CallToolResult, any, error) {
	return verdict(t.judge(ctx, in, (*daemon.Client).Finish))
}

func (t *tools) judge(ctx context.Context, in judgingInput, call func(*daemon.Client, context.Context, daemon.Judging) (*daemon.Outcome, error)) (*daemon.Outcome, error) {
	info, err := t.home.OpenSession(cmp.Or(in.Session, os.Getenv("ONLOOKER_SESSION")))
	if errors.Is(err, daemon.ErrNoSession) && in.Session == "" {
		return nil, errors.New("no session is open; call session_start before the work, or verify to judge work that is done")
	} else if err != nil {
		return nil, err
	}
	client, err := daemon.DialSession(t.home, info)
	if errors.Is(err, daemon.ErrNotRunning) {
		client, err = t.ensureDaemon()
	}
	if err != nil {
		return nil, err
	}
	return call(client, ctx, daemon.Judging{Session: info.ID, Claim: in.Claim, Env: daemon.Environment(info.Environment), StopReason: "the agent finished the session"})
}
