package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// otherHost stands for the server of an address whose pattern leaves the host open.
const otherHost = "http://other-host"

var sites = strings.NewReplacer(
	"__GITLAB__//", "http://gitlab/",
	"__GITLAB__", "http://gitlab",
	"__REDDIT__", "http://reddit",
	"__SHOPPING_ADMIN__", "http://shopping-admin/admin",
	"__SHOPPING__", "http://shopping",
	"__MAP__", "http://map",
	"__WIKIPEDIA__", "http://wikipedia",
)

// expectation is one NetworkEventEvaluator entry, with its defaults filled in.
type expectation struct {
	name string
	// navigation means that the event must be the last page that the browser loaded.
	navigation bool

	Evaluator       string   `json:"evaluator"`
	LastOnly        bool     `json:"last_event_only"`
	Forbidden       bool     `json:"should_not_exist"`
	Base64Query     bool     `json:"decode_base64_query"`
	IgnoredNames    []string `json:"ignored_query_params"`
	IgnoredPatterns []string `json:"ignored_query_params_patterns"`
	QuerySchema     *schema  `json:"query_params_schema"`
	PostSchema      schema   `json:"post_data_schema"`
	event           `json:"expected"`
}

type event struct {
	URL      alternatives            `json:"url"`
	Method   string                  `json:"http_method"`
	Status   int                     `json:"response_status"`
	Query    map[string][]string     `json:"query_params"`
	Headers  map[string]alternatives `json:"headers"`
	Post     map[string]any          `json:"post_data"`
	Content  map[string]any          `json:"response_content"`
	Cookies  map[string]string       `json:"response_cookies"`
	TaskType string                  `json:"task_type"`
}

type schema struct {
	Type       string            `json:"type"`
	Format     string            `json:"format"`
	Properties map[string]schema `json:"properties"`
}

// alternatives is a string, or a list of which any one will do.
type alternatives []string

func (a *alternatives) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*a = alternatives{""}
		return json.Unmarshal(data, &(*a)[0])
	}
	return json.Unmarshal(data, (*[]string)(a))
}

func readDataset(data []byte) ([]*expectation, error) {
	var tasks []struct {
		ID   int               `json:"task_id"`
		Eval []json.RawMessage `json:"eval"`
	}
	if err := json.Unmarshal([]byte(sites.Replace(string(data))), &tasks); err != nil {
		return nil, err
	}
	var all []*expectation
	for _, task := range tasks {
		first, navigates := len(all), false
		for i, raw := range task.Eval {
			defaults := event{Method: http.MethodGet, Status: http.StatusOK}
			e := &expectation{name: fmt.Sprintf("%d-%d", task.ID, i), LastOnly: true, event: defaults}
			if err := json.Unmarshal(raw, e); err != nil {
				return nil, fmt.Errorf("task %d: %w", task.ID, err)
			}
			if e.Evaluator != "NetworkEventEvaluator" {
				navigates = navigates || strings.EqualFold(e.TaskType, "navigate")
				continue
			}
			if len(e.URL) == 0 {
				return nil, fmt.Errorf("task %d expects a request without a url", task.ID)
			}
			all = append(all, e)
		}
		for _, e := range all[first:] {
			e.navigation = navigates && e.Method == http.MethodGet
		}
	}
	return all, nil
}

// sendsJSON guesses the body's encoding, which the dataset does not give.
func (e *expectation) sendsJSON() bool {
	return e.Method == http.MethodPut || apiAddress.MatchString(e.URL[0]) ||
		slices.ContainsFunc(names(e.Post), func(key string) bool { return strings.HasPrefix(key, "$.") })
}

var (
	apiAddress = regexp.MustCompile(`/api/|/rest/`)
	// filterKey picks one member of some records out of a JSON list that a form field holds.
	filterKey = regexp.MustCompile(`^\$\['([^']+)'\]\[\?\(@\.(\w+) == (\d+)\)\]\.(\w+)$`)
	lookahead = regexp.MustCompile(`^\^(?:\.\*)?\(\?([=!])((?:[^()]|\([^()]*\))*)\)`)
	namedHost = regexp.MustCompile(`^\^?(http://[a-z-]+)(.*)$`)
)

func isPattern(text string) bool { return strings.HasPrefix(text, "^") && strings.HasSuffix(text, "$") }

// splitLookaheads takes the lookaheads off the start of a pattern, because RE2 has none. If the pattern
// starts with .*, only a positive lookahead with .* on both sides can be taken off without changing its
// meaning. Any other stays in the pattern, which RE2 then refuses.
func splitLookaheads(pattern string) (rest string, required, refused []string) {
	for {
		m := lookahead.FindStringSubmatch(pattern)
		if m == nil {
			return pattern, required, refused
		}
		after := pattern[len(m[0]):]
		wildcardFollows := strings.HasPrefix(after, ".*") || strings.HasPrefix(after, "(?=.*")
		floats := m[1] == "=" && strings.HasPrefix(m[2], ".*") && wildcardFollows
		switch {
		case strings.HasPrefix(pattern, "^.*") && !floats:
			return pattern, required, refused
		case m[1] == "=":
			required = append(required, "^(?:"+m[2]+")")
		default:
			refused = append(refused, "^(?:"+m[2]+")")
		}
		pattern = "^" + after
	}
}

// splitOrigin parts an address, or the pattern of one, into its origin and the rest.
func splitOrigin(address string) (origin, rest string) {
	if m := namedHost.FindStringSubmatch(address); m != nil {
		return m[1], cmp.Or(m[2], "/")
	}
	return otherHost, "(?:/.*)?" + strings.TrimPrefix(strings.TrimPrefix(address[1:], "http://"), ".*")
}

func names[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
