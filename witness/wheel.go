package witness

import (
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
)

// While a person has the wheel, the agent may go on looking, and keep its connection in working order:
// it must still be able to attach to a new tab, and to let go of a request that it has paused.
var (
	// observingVerb matches the methods that only look, such as DOM.getDocument.
	observingVerb = regexp.MustCompile(
		`^\w+\.(enable$|disable$|(get|capture|describe|query|resolve|request|release|search|discard|perform)[A-Z])`)
	// upkeep lists the other methods that are allowed.
	upkeep = []string{
		"Browser.setDownloadBehavior", "Browser.setWindowBounds",
		"Emulation.setDeviceMetricsOverride", "Emulation.setEmulatedMedia", "Emulation.setFocusEmulationEnabled",
		"Emulation.setLocaleOverride", "Emulation.setTimezoneOverride", "Emulation.setUserAgentOverride",
		"Fetch.continueRequest", "Fetch.continueResponse", "Fetch.continueWithAuth",
		"Fetch.failRequest", "Fetch.fulfillRequest",
		"IO.close", "IO.read",
		"Network.setCacheDisabled",
		"Page.createIsolatedWorld", "Page.setFontFamilies", "Page.setInterceptFileChooserDialog",
		"Page.setLifecycleEventsEnabled", "Page.screencastFrameAck", "Page.startScreencast", "Page.stopScreencast",
		"Runtime.addBinding", "Runtime.runIfWaitingForDebugger",
		"Target.attachToBrowserTarget", "Target.attachToTarget", "Target.detachFromTarget",
		"Target.setAutoAttach", "Target.setDiscoverTargets",
	}
)

// observes reports whether a command may pass while a person has the wheel.
func observes(e envelope) bool {
	if e.Method == "Page.addScriptToEvaluateOnNewDocument" { // with no source, it only names a world
		var script struct {
			Source string `json:"source"`
		}
		return json.Unmarshal(e.Params, &script, lenient) == nil && (script.Source == "" || onlyAName.MatchString(script.Source))
	}
	if e.Method == "Runtime.evaluate" {
		var script struct {
			Expression string `json:"expression"`
		}
		return json.Unmarshal(e.Params, &script, lenient) == nil && loadsPlaywright(script.Expression)
	}
	return slices.Contains(upkeep, e.Method) || observingVerb.MatchString(e.Method)
}

// onlyAName matches a script that has a name and no code.
var onlyAName = regexp.MustCompile(`^//# sourceURL=[\w:.-]*$`)

var playwrightHelper = regexp.MustCompile(
	`\n\s*return new \(module\.exports\.(Utility|Injected)Script\(\)\)\(globalThis, .*\);\s*\}\)\(\);\s*$`)

// loadsPlaywright recognises the scripts with which Playwright prepares a page. They do nothing to it, and Playwright
// tries each only once, so a refusal would leave the page unusable after the lease too.
func loadsPlaywright(expression string) bool {
	const tail = 16 << 10
	return playwrightHelper.MatchString(expression[max(0, len(expression)-tail):])
}

// refusal makes the answer to a refused command. A refused script is reported as having thrown the reason,
// because clients take any other failure of a script to mean that the page navigated, and do not show why.
func refusal(e envelope, why error) []byte {
	const serverError = -32000
	answer := params{"id": e.ID, "error": params{"code": serverError, "message": why.Error()}}
	if e.Method == "Runtime.evaluate" || e.Method == "Runtime.callFunctionOn" {
		thrown := params{"type": "object", "subtype": "error", "className": "Error", "description": "Error: " + why.Error()}
		details := params{"exceptionId": 1, "text": "Uncaught", "lineNumber": 0, "columnNumber": 0, "exception": thrown}
		answer = params{"id": e.ID, "result": params{"result": thrown, "exceptionDetails": details}}
	}
	if e.SessionID != "" {
		answer["sessionId"] = e.SessionID
	}
	message, _ := json.Marshal(answer)
	return message
}

// PassingError is a refusal that will not last. Over is closed when it ends.
type PassingError struct {
	Reason error
	Over   <-chan struct{}
}

func (e PassingError) Error() string { return e.Reason.Error() }

func (r *Relay) refuse(command string) error {
	if r.options.Refuse == nil {
		return nil
	}
	const longest = 80
	return r.options.Refuse(command[:min(len(command), longest)])
}

type params = map[string]any
