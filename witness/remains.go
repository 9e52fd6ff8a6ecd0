package witness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Remains identifies a browser's processes and temporary files.
type Remains struct {
	PID     int    `json:"pid"`
	Scratch string `json:"scratch"`
}

// Clear ends a browser that an earlier process left running, and deletes its temporary files.
func (r Remains) Clear() {
	if !strings.HasPrefix(filepath.Base(r.Scratch), scratchPrefix) {
		return
	}
	// The number may belong to another program by now. Only our browser has this folder among its arguments.
	arguments, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", r.PID))
	if err != nil {
		arguments, _ = exec.Command("ps", "-ww", "-o", "command=", "-p", strconv.Itoa(r.PID)).Output()
	}
	if r.PID > 1 && strings.Contains(string(arguments), r.Scratch) {
		_ = syscall.Kill(-r.PID, syscall.SIGKILL)
	}
	removeScratch(r.Scratch)
}

// removeScratch tries more than once, because a process that has been killed may still finish a write.
func removeScratch(dir string) {
	const tries, pause = 20, 25 * time.Millisecond
	for try := 0; try < tries && os.RemoveAll(dir) != nil; try++ {
		time.Sleep(pause)
	}
}
