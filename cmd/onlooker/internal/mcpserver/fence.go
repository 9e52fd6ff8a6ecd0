package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"onlooker/cmd/onlooker/internal/report"
)

// codingAgents matches the names of clients that hand a structured result to their model, in place of the text.
var codingAgents = regexp.MustCompile(`(?i)claude|codex|cursor`)

// ownFields hold only the words of onlooker or of the policy. Any other string, in a field added later too,
// counts as recorded.
var ownFields = []string{
	"notice", "session", "task", "verdict", "cause", "policy_name", "policy_from", "name", "kind", "reach", "route",
	"time", "since", "until", "receipt", "signer", "claimed", "now", "cdp_url", "cdp_ws", "proxy_url", "ca_file",
}

// fenced makes a tool's structured result fit for a model. It gains the tool's text as "summary". A coding agent
// also gets each recorded string inside <recorded> tags, whereas a program gets those fields as they are.
func fenced[In any](tool mcp.ToolHandlerFor[In, any]) mcp.ToolHandlerFor[In, any] {
	return func(ctx context.Context, request *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		result, structured, err := tool(ctx, request, in)
		if err != nil {
			return nil, nil, err
		}
		fields, err := fieldsOf(structured)
		if err != nil {
			return nil, nil, err
		}
		if isCodingAgent(request.Session.InitializeParams()) {
			fence("", fields)
		}
		fields["summary"] = result.Content[0].(*mcp.TextContent).Text
		return result, fields, nil
	}
}

func isCodingAgent(client *mcp.InitializeParams) bool {
	return client != nil && client.ClientInfo != nil && codingAgents.MatchString(client.ClientInfo.Name)
}

func fieldsOf(structured any) (fields map[string]any, err error) {
	data, err := json.Marshal(structured)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&fields)
	return fields, err
}

// fence marks the recorded text in a field's value. It changes lists and objects in place.
func fence(field string, value any) any {
	// The sides of a change are the application's own JSON, in which even the keys are recorded text.
	isApplications := field == "before" || field == "after"
	switch value := value.(type) {
	case string:
		if value != "" && !slices.Contains(ownFields, field) {
			return report.Recorded(value)
		}
	case []any:
		if isApplications {
			return fenceWhole(value)
		}
		for i, item := range value {
			value[i] = fence(field, item)
		}
	case map[string]any:
		if isApplications {
			return fenceWhole(value)
		}
		for name, member := range value {
			value[name] = fence(name, member)
		}
	}
	return value
}

func fenceWhole(decoded any) string {
	text, _ := json.Marshal(decoded) // it was JSON a moment ago
	return report.Recorded(string(text))
}
