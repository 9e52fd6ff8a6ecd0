// Package hook speaks the stop-hook protocols of coding agents.
package hook

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"onlooker/internal/webtext"

	"onlooker/cmd/onlooker/internal/report"
	"onlooker/daemon"
)

// The agents whose hooks are known.
const (
	Claude = "claude"
	Codex  = "codex"
	Cursor = "cursor"
)

// Agents lists them.
var Agents = []string{Claude, Codex, Cursor}

// Stop is what an agent says as it tries to stop.
type Stop struct {
	// Claim is its last message, if that can be found.
	Claim string
	// Interrupted means that its user or an error stopped it, so it claims nothing and must not be sent back.
	Interrupted bool
}

const maxInput, maxClaim = 16 << 20, 4000

// Read takes a hook's input. Input that cannot be read only costs the claim: the session is still judged.
func Read(input io.Reader) Stop {
	data, _ := io.ReadAll(io.LimitReader(input, maxInput))
	var event struct {
		Message    string `json:"last_assistant_message"`
		Transcript string `json:"transcript_path"`
		Status     string `json:"status"`
	}
	_ = json.Unmarshal(webtext.DecodeText(data, ""), &event)
	if event.Message == "" && event.Transcript != "" {
		event.Message = lastMessage(event.Transcript)
	}
	claim := strings.TrimSpace(event.Message)
	if len(claim) > maxClaim { // at a space, since half a secret would not be recognised
		claim = claim[:strings.LastIndexAny(claim[:maxClaim], " \n")+1] + "…"
	}
	return Stop{Claim: claim, Interrupted: event.Status == "aborted" || event.Status == "error"}
}

// lastMessage finds the assistant's last text near the end of a transcript in JSON Lines.
func lastMessage(path string) string {
	const tail = 1 << 20
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.NewSectionReader(file, max(info.Size()-tail, 0), tail))
	for _, line := range slices.Backward(bytes.Split(data, []byte("\n"))) {
		var turn struct {
			Type, Role string
			Message    struct{ Content []struct{ Text string } }
		}
		if json.Unmarshal(line, &turn) != nil || turn.Type != "assistant" && turn.Role != "assistant" {
			continue
		}
		for _, part := range slices.Backward(turn.Message.Content) {
			if part.Text != "" {
				return part.Text
			}
		}
	}
	return ""
}

// Answer is the hook's output for a ruling. A nil ruling lets the agent stop without a word.
// Codex refuses any key that it does not know, so there are no others.
func Answer(agent string, ruling *daemon.Ruling) map[string]string {
	switch {
	case ruling == nil, ruling.SentBack == "" && (agent == Cursor || len(ruling.Checks) == 0):
		return map[string]string{}
	case ruling.SentBack == "":
		message := "onlooker: " + string(ruling.Verdict) + ". " + report.Plain(ruling.Reason)
		if ruling.Receipt != "" {
			message += " Receipt: " + ruling.Receipt
		}
		return map[string]string{"systemMessage": message}
	case agent == Cursor:
		return map[string]string{"followup_message": reason(ruling)}
	}
	return map[string]string{"decision": "block", "reason": reason(ruling)}
}

func reason(ruling *daemon.Ruling) string {
	instruction := "Finish what is missing, then stop again. Read the record before repeating a write: the first one may have been stored."
	switch {
	case ruling.SentBack == daemon.ToReport:
		instruction = "No further work in this session can get it verified, so do not repeat any write. Tell the user plainly that the task was not verified, and why."
	case ruling.FirstUnmet() == nil:
		instruction = "Load the page again, so that it shows what the server holds, then stop again. Do not repeat any write."
	case ruling.SendBacks == daemon.MaxSendBacks:
		instruction += " This is the last reminder: if you cannot finish, tell the user plainly that the task is not done."
	}
	return fmt.Sprintf("onlooker, which watched your browser, has not verified the task.\n%s%s", report.ForAgent(&ruling.Result), instruction)
}
