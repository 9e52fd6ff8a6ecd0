package hook

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"onlooker/daemon"
)

// A closed session takes no more records, so word of one that the agent closed waits in a folder of its own.
func unreportedFolder(home daemon.Home) string { return filepath.Join(home.State, "unreported") }

// LeaveUnreported tells the hook of a session that the agent closed itself, though it was not verified.
func LeaveUnreported(home daemon.Home, outcome *daemon.Outcome) error {
	data, err := json.Marshal(outcome)
	if err != nil {
		return err
	}
	return daemon.WriteFile(filepath.Join(unreportedFolder(home), outcome.Session+".json"), data)
}

// ForgetUnreported takes that back.
func ForgetUnreported(home daemon.Home, session string) {
	_ = os.Remove(filepath.Join(unreportedFolder(home), session+".json"))
}

// TakeUnreported returns a ruling that sends the agent back to report such a session, or nil if there is none.
// Each is taken once. If session is not empty, no other is looked at.
func TakeUnreported(home daemon.Home, session string) *daemon.Ruling {
	files, _ := os.ReadDir(unreportedFolder(home))
	for _, file := range files {
		id, isOutcome := strings.CutSuffix(file.Name(), ".json")
		if !isOutcome || id != cmp.Or(session, id) {
			continue
		}
		path := filepath.Join(unreportedFolder(home), file.Name())
		data, _ := os.ReadFile(path)
		ruling := &daemon.Ruling{SentBack: daemon.ToReport, SendBacks: 1}
		// A file that cannot be removed would send the agent back for ever.
		if os.Remove(path) == nil && json.Unmarshal(data, &ruling.Outcome) == nil {
			return ruling
		}
	}
	return nil
}
