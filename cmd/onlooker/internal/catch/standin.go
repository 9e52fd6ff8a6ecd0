package catch

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/coder/websocket"

	"onlooker/daemon"
	"onlooker/witness"
)

// StandIn takes the place of one program that an agent starts.
type StandIn struct {
	// Socket and Session are the run's.
	Socket, Session string
	// Browser is onlooker's own.
	Browser string
}

var (
	chromiumName = regexp.MustCompile(`(?i)^((google|microsoft)[- ])?(chrome|chromium|(ms)?edge|brave)` +
		`([- ](browser|stable|beta|dev|unstable|canary|for testing))?$|headless[-_]shell$`)
	driverName = regexp.MustCompile(`chromedriver[^/]*$`)
)

// Run returns when the browser has gone. If the program is not a Chromium that is about to be driven,
// such as a Firefox or a call for --version, this process becomes that program.
func (s StandIn) Run(arguments []string) error {
	program, _ := flagValue(arguments, programFlag)
	arguments = slices.DeleteFunc(arguments, func(a string) bool { return strings.HasPrefix(a, programFlag) })
	_, debugged := flagValue(arguments, "--remote-debugging-")
	port, _ := flagValue(arguments, "--port=")
	switch {
	case driverName.MatchString(program) && cmp.Or(port, "0") != "0":
		return frontDriver(program, arguments, port)
	case debugged && isChromium(program, arguments):
		return s.launch(program, arguments)
	}
	path, err := exec.LookPath(cmp.Or(program, s.Browser))
	if err != nil {
		return err
	}
	return syscall.Exec(path, append([]string{path}, arguments...), os.Environ()) //nolint:gosec // the agent's own command
}

// flagValue returns what follows a prefix in the last argument that has it.
func flagValue(arguments []string, prefix string) (value string, found bool) {
	for _, argument := range slices.Backward(arguments) {
		if rest, ok := strings.CutPrefix(argument, prefix); ok {
			return rest, true
		}
	}
	return "", false
}

// isChromium knows a browser by its name, or a wrapper of one by the flags that every tool gives it.
// Firefox and Electron have a debugging port too, but neither of these.
func isChromium(program string, arguments []string) bool {
	flagsComeFirst := strings.HasPrefix(arguments[0], "--")
	isWrapper := flagsComeFirst && slices.Contains(arguments, "--no-first-run")
	return program == "" || chromiumName.MatchString(filepath.Base(program)) || isWrapper
}

func (s StandIn) launch(program string, arguments []string) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	if found, _ := exec.LookPath(program); found != "" { // the host may have another PATH and folder
		program, _ = filepath.Abs(found)
	}
	// A tool may stop reading what its browser prints, which must not end it.
	signal.Ignore(syscall.SIGPIPE)
	leaving, leave := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer leave()
	launch := daemon.Launch{
		Session: s.Session, Program: program, Args: arguments, Env: os.Environ(), Dir: dir, HasDisplay: witness.HasDisplay(),
	}
	var portFile string
	defer func() { _ = os.Remove(portFile) }()
	return launch.Hold(s.Socket, func(browser daemon.Launched) {
		port, wantsPort := flagValue(arguments, "--remote-debugging-port=")
		if port == "0" && browser.Profile != "" {
			portFile = filepath.Join(browser.Profile, "DevToolsActivePort")
			address, _ := url.Parse(browser.CDPWebSocket)
			complain(daemon.WriteFile(portFile, []byte(address.Port()+"\n"+address.Path)))
		}
		if wantsPort {
			fmt.Fprintf(os.Stderr, "\nDevTools listening on %s\n", browser.CDPWebSocket)
		}
		if _, wantsPipe := flagValue(arguments, "--remote-debugging-pipe"); wantsPipe {
			go func() {
				defer leave() // as a browser quits when its pipe closes
				complain(carryPipe(leaving, browser.CDPWebSocket))
			}()
		}
	}, leaving.Done())
}

// complain prints an error where a tool looks for its browser's.
func complain(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "onlooker:", err)
	}
}

// carryPipe joins the debugging pipe to a relay until the tool closes it. The tool writes to descriptor 3 and
// reads from 4, and each message ends with a zero byte.
func carryPipe(ctx context.Context, endpoint string) error {
	fromTool, toTool := bufio.NewReader(os.NewFile(3, "commands")), os.NewFile(4, "answers")
	direct := &websocket.DialOptions{HTTPClient: &http.Client{Transport: &http.Transport{}}}
	relay, _, err := websocket.Dial(ctx, endpoint, direct) //nolint:bodyclose // the library owns it
	if err != nil {
		return err
	}
	relay.SetReadLimit(-1)
	go func() {
		for {
			_, message, err := relay.Read(context.WithoutCancel(ctx))
			if err != nil {
				return
			}
			_, _ = toTool.Write(append(message, 0)) // a tool that has gone is noticed below
		}
	}()
	for {
		message, err := fromTool.ReadBytes(0)
		if err != nil || relay.Write(ctx, websocket.MessageText, message[:len(message)-1]) != nil {
			return nil //nolint:nilerr // either end has left, which is how a pipe ends
		}
	}
}
