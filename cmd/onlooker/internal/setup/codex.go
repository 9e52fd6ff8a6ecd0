package setup

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"onlooker/policy"
)

// Without approvalKey, codex exec refuses a server's tools, since it has nobody to ask.
const approvalKey, approved = "default_tools_approval_mode", "approve"

var inlineServers = regexp.MustCompile(`(?m)^[ \t]*["']?mcp_servers["']?[ \t]*=`)

func decodeCodex(text string) (config map[string]any, err error) {
	_, err = toml.Decode(text, &config)
	return config, err
}

// addCodexServer adds our server as a table at the end of the text, so that comments and order survive.
func addCodexServer(text, executable string) (string, error) {
	config, err := decodeCodex(text)
	if err != nil {
		return "", err
	}
	servers, _ := config["mcp_servers"].(map[string]any)
	if servers[ownServer] != nil {
		return text, nil
	}
	// Our parser lets a later table add to an inline one, but TOML and Codex do not.
	if config["mcp_servers"] != nil && (servers == nil || inlineServers.MatchString(text)) {
		return "", errors.New("mcp_servers cannot be added to as it is written; write it as [mcp_servers.NAME] tables")
	}
	table := fmt.Sprintf(`[mcp_servers.onlooker]
command = %s
args = ["mcp"]
env_vars = [%s]
tool_timeout_sec = %d
%s = %q
`, policy.Quote(executable), quoted(ownVariables), judgingSeconds, approvalKey, approved)
	if text != "" {
		table = "\n" + table
		if !strings.HasSuffix(text, "\n") {
			table = "\n" + table
		}
	}
	return text + strings.ReplaceAll(table, "\n", lineEnd(text)), nil
}

// wireCodex has Codex pass each server the variables that it needs, and approves the tools of ours alone.
func wireCodex(text string) (string, error) {
	// The config is changed along with the text, and says what the text must come to mean.
	config, err := decodeCodex(text)
	if err != nil {
		return "", err
	}
	for _, server := range listedServers(config["mcp_servers"]) {
		text, err = passVariables(text, config, server)
		if err != nil {
			return "", err
		}
		isOurs := server.name == ownServer && server.isStartedByAgent()
		if !isOurs || server.fields[approvalKey] != nil {
			continue
		}
		server.fields[approvalKey] = approved
		setting := fmt.Sprintf("%s = %q", approvalKey, approved)
		text = firstThatMeans(config, withSetting(text, setting))
		if text == "" {
			return "", fmt.Errorf("mcp_servers.%s needs %s, and there is no place to put it", server.name, setting)
		}
	}
	return text, nil
}

func passVariables(text string, config map[string]any, server listedServer) (string, error) {
	passed, hasList := server.fields["env_vars"].([]any)
	missing := slices.DeleteFunc(server.needs(), func(variable string) bool { return isPassed(passed, variable) })
	if len(missing) == 0 {
		return text, nil
	}
	var added []any
	for _, variable := range missing {
		added = append(added, variable)
	}
	server.fields["env_vars"] = slices.Concat(added, passed)
	candidates := withSetting(text, "env_vars = ["+quoted(missing)+"]")
	if hasList {
		candidates = withVariables(text, quoted(missing))
	}
	text = firstThatMeans(config, candidates)
	if text == "" {
		return "", fmt.Errorf("mcp_servers.%s.env_vars must be a list that holds %s", server.name, quoted(missing))
	}
	return text, nil
}

// isPassed looks in env_vars, whose items are names or tables with a name.
func isPassed(passed []any, variable string) bool {
	return slices.ContainsFunc(passed, func(item any) bool {
		table, _ := item.(map[string]any)
		return item == variable || table["name"] == variable
	})
}

func quoted(names []string) string { return `"` + strings.Join(names, `", "`) + `"` }

// firstThatMeans returns the first text that decodes to config, or "". TOML has many ways to write one table, and a
// string or a comment can look like any of them. So each likely place for an addition is tried, and the parser decides.
func firstThatMeans(config map[string]any, candidates []string) string {
	for _, text := range candidates {
		decoded, err := decodeCodex(text)
		if err == nil && reflect.DeepEqual(decoded, config) {
			return text
		}
	}
	return ""
}

var (
	// commandLine's group is the indentation, and the start of a dotted key.
	commandLine   = regexp.MustCompile(`(?m)^([^=#\r\n]*?)["']?command["']?[ \t]*=[^\r\n]*`)
	variablesList = regexp.MustCompile(`env_vars["']?[ \t]*=[ \t]*\[`)
	inlineTable   = regexp.MustCompile(`=[ \t]*\{[ \t]?`)
)

// withSetting returns the text with a setting put in, once for each place that may be in a server's table.
func withSetting(text, setting string) (candidates []string) {
	for _, at := range commandLine.FindAllStringSubmatchIndex(text, -1) {
		prefix := text[at[2]:at[3]]
		candidates = append(candidates, text[:at[1]]+lineEnd(text)+prefix+setting+text[at[1]:])
	}
	for _, at := range inlineTable.FindAllStringIndex(text, -1) {
		candidates = append(candidates, text[:at[1]]+setting+", "+text[at[1]:])
	}
	return candidates
}

// withVariables returns the text with items put first in a list, once for each env_vars.
func withVariables(text, items string) (candidates []string) {
	for _, at := range variablesList.FindAllStringIndex(text, -1) {
		rest, comma := text[at[1]:], ", "
		if strings.IndexAny(rest, " \r\n") == 0 {
			comma = ","
		}
		candidates = append(candidates, text[:at[1]]+items+comma+rest)
	}
	return candidates
}
