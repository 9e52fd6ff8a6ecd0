package proxy

import (
	"maps"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// madeUpID is the id of a record that was never created.
const madeUpID = 999999

// successFor makes up the JSON that a page is likely to take for success. Most APIs send the record back.
func successFor(sent any) any {
	if batch, isBatch := sent.([]any); isBatch {
		answers := make([]any, len(batch))
		for i, call := range batch {
			answers[i] = successFor(call)
		}
		return answers
	}
	request, _ := sent.(map[string]any)
	record := map[string]any{"id": madeUpID, "ok": true, "success": true}
	if request["jsonrpc"] != nil {
		return map[string]any{"jsonrpc": request["jsonrpc"], "id": request["id"], "result": record}
	}
	query, _ := request["query"].(string)
	if document, err := parser.ParseQuery(&ast.Source{Input: query}); err == nil && len(document.Operations) > 0 {
		variables, _ := request["variables"].(map[string]any)
		input, _ := variables["input"].(map[string]any)
		record["userErrors"] = []any{}
		maps.Copy(record, variables)
		maps.Copy(record, input)
		return map[string]any{"data": fill(document.Operations[0].SelectionSet, record)}
	}
	maps.Copy(record, request)
	return record
}

// fill gives each field of a GraphQL selection the value of that name, or null.
func fill(selections ast.SelectionSet, values map[string]any) map[string]any {
	data := map[string]any{}
	for _, selection := range selections {
		field, isField := selection.(*ast.Field)
		if !isField {
			continue
		}
		value, isKnown := values[field.Name]
		hasParts := len(field.SelectionSet) > 0 && field.Name != "errors" && field.Name != "error"
		if hasParts && !isKnown {
			value = fill(field.SelectionSet, values)
		}
		data[field.Alias] = value
	}
	return data
}
