package setup

import (
	"encoding/json"
	"os"

	"github.com/tailscale/hujson"
)

// cursorServersIn returns nothing for a text that is not JSON. Merging into it says what is wrong.
func cursorServersIn(text string) []listedServer {
	standard, _ := hujson.Standardize([]byte(text))
	var config map[string]any
	_ = json.Unmarshal(standard, &config)
	return listedServers(config["mcpServers"])
}

// wireCursor has Cursor pass each server the variables that it needs.
func wireCursor(text string) (string, error) {
	var edits []func(*document) error
	for _, server := range cursorServersIn(text) {
		for _, variable := range server.needs() {
			edits = append(edits, setMember(placeholder(variable), "mcpServers", server.name, "env", variable))
		}
	}
	return mergeJSON(edits...)(text)
}

// placeholder is what Cursor replaces with a variable's value.
func placeholder(variable string) string { return "${env:" + variable + "}" }

// UnsetPlaceholders drops those of our server's variables that the agent had no value for, and passed on as written.
func UnsetPlaceholders() {
	for _, variable := range ownVariables {
		if os.Getenv(variable) == placeholder(variable) {
			_ = os.Unsetenv(variable)
		}
	}
}
