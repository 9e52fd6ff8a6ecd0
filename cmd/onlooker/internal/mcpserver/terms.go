package mcpserver

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"onlooker/daemon"
	"onlooker/policy"
)

type policyInput struct {
	Policy string            `json:"policy,omitempty" jsonschema:"a name in the policies folder, a file's path, or TOML text"`
	Vars   map[string]string `json:"vars,omitempty" jsonschema:"values for the policy's variables"`
	Labels map[string]string `json:"labels,omitempty" jsonschema:"labels for the receipt, such as the model"`
}

// terms combines what the user gave with what the agent gives. Where both give a value, the user's wins.
func (t *tools) terms(ctx context.Context, in policyInput) (daemon.Terms, error) {
	terms := t.given
	terms.Labels = merged(in.Labels, t.given.Labels)
	if t.given.PolicyName != "" {
		if in.Policy != "" || len(in.Vars) > 0 {
			return terms, errors.New("the user has pinned the policy and its variables, and they cannot be replaced; " +
				"leave policy and vars out")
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
		terms.Policy, terms.PolicyName = file.Text, file.Path
		fromPoliciesFolder := file.Path != in.Policy
		if fromPoliciesFolder && len(in.Vars) == 0 {
			terms.PolicyFrom = daemon.ChosenByAgent
		}
	}
	p, err := policy.Parse(terms.PolicyName, terms.Policy, policy.Options{Vars: terms.Vars, Accept: terms.Accept})
	if err != nil {
		return terms, err
	}
	// An agent that could write the origin and name a variable could send any secret of the user's anywhere.
	if terms.PolicyFrom == daemon.FromAgent && len(p.Environment()) > 0 {
		return terms, errors.New("a policy that reads ${env:…} must be named from the policies folder, without vars, " +
			"or be given to onlooker mcp --policy")
	}
	terms.Env = daemon.Environment(p.Environment())
	return terms, nil
}

// isOtherFile reports whether a path names a file that is not TOML.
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
