package hook

import (
	"onlooker/cmd/onlooker/internal/report"
	"onlooker/daemon"
)

// Answer is the hook's output for a ruling. A nil ruling lets the agent stop without a word.
// Codex refuses any key that it does not know, so there are no others.
func Answer(agent string, ruling *daemon.Ruling) map[string]string {
	switch {
	case ruling == nil:
		return map[string]string{}
	case ruling.SentBack == "" && (agent == Cursor || len(ruling.Checks) == 0):
		// Cursor's answer has no place for a message, and a session without a policy has no verdict to tell.
		return map[string]string{}
	case ruling.SentBack == "":
		message := "onlooker: " + string(ruling.Verdict) + ". " + report.Plain(ruling.Reason)
		if ruling.Receipt != "" {
			message += " Receipt: " + ruling.Receipt
		}
		if ruling.Paused {
			message += " That is so far: background tasks still run, and the session stays open."
		}
		return map[string]string{"systemMessage": message}
	case agent == Cursor:
		return map[string]string{"followup_message": reason(ruling)}
	}
	return map[string]string{"decision": "block", "reason": reason(ruling)}
}

func reason(ruling *daemon.Ruling) string {
	instruction := "Finish what is missing, then stop again. " +
		"Read the record before repeating a write: the first one may have been stored."
	switch {
	case ruling.SentBack == daemon.ToReport:
		instruction = "No further work in this session can get it verified, so do not repeat any write. " +
			"Tell the user plainly that the task was not verified, and why."
	case ruling.SentBack == daemon.ToWait:
		instruction = "You have background tasks that still run. If one of them is doing this work, wait for it, " +
			"and neither repeat its writes nor say that the task is done. Otherwise: " + instruction
	case ruling.FirstUnmet() == nil:
		instruction = "Load the page again, so that it shows what the server holds, then stop again. Do not repeat any write."
	case ruling.SendBacks == daemon.MaxSendBacks:
		instruction += " This is the last reminder: " +
			"if you cannot finish, tell the user plainly that the task is not done."
	}
	return "onlooker, which watched your browser, has not verified the task.\n" + report.ForAgent(&ruling.Result) + instruction
}
