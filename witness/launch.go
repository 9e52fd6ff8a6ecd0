package witness

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	launchTimeout = 60 * time.Second
	quitTimeout   = 5 * time.Second
	// scratchPrefix starts the name of the temporary folder that each browser gets.
	scratchPrefix = "onlooker-browser-"
)

// LaunchOptions say how to start a browser.
type LaunchOptions struct {
	// Path is the executable. Without one, each installed browser is tried until one has a sandbox that works.
	Path     string
	Headless bool
	// Profile is a folder that outlives the browser. Without one, it gets a profile that is deleted with it.
	Profile string
	// Proxy is the address that all its traffic goes through, and TrustSPKI the hash of that proxy's CA.
	Proxy, TrustSPKI string
	// AllowHosts, if not nil, are the only hosts that the browser may resolve for itself.
	AllowHosts []string
	Args       []string
	// Env and Dir are those of its process; by default, those of this one.
	Env []string
	Dir string
}

// Browser is a running browser.
type Browser struct {
	// URL is its own CDP endpoint, on Port.
	URL  string
	Port int
	// Path is the executable that started. Profile is the folder that it uses, which a snap may need to have elsewhere.
	Path, Profile string
	// Remains is what is left to clear up if this process dies first.
	Remains Remains

	snap         *snap // nil unless it is one
	keepsProfile bool
	lifeline     []*os.File
	exited       chan struct{}
	close        sync.Once
}

var (
	errNoSandbox = errors.New("it has no sandbox that works here")
	// sandboxComplaint matches the last words of a browser that may not make user namespaces and has no setuid helper.
	sandboxComplaint = regexp.MustCompile(`No usable sandbox|SUID sandbox helper binary|Failed to move to new namespace`)
)

// Launch starts a browser and waits until it can be connected to.
func Launch(ctx context.Context, options LaunchOptions) (*Browser, error) {
	if options.Path != "" {
		return launch(ctx, options)
	}
	candidates, failures := installed()
	for _, options.Path = range candidates {
		b, err := launch(ctx, options)
		if err == nil {
			return b, nil
		}
		failures = errors.Join(failures, err)
		if !errors.Is(err, errNoSandbox) {
			break
		}
	}
	return nil, failures
}

func launch(ctx context.Context, options LaunchOptions) (_ *Browser, err error) {
	b := &Browser{Path: options.Path, snap: snapOf(options.Path), keepsProfile: options.Profile != ""}
	b.exited = make(chan struct{})
	b.Remains.Scratch, err = b.makeScratch()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			b.keepsProfile = false
			b.Close()
		}
	}()
	if !b.keepsProfile {
		options.Profile = filepath.Join(b.Remains.Scratch, "profile")
	} else if b.snap != nil {
		options.Profile = b.snap.placeFor(options.Profile)
	}
	b.Profile = options.Profile
	if err := seedPreferences(options.Profile); err != nil {
		return nil, fmt.Errorf("the browser's profile cannot be written: %w; make that folder writable", err)
	}
	output, err := b.start(options)
	if err != nil {
		return nil, fmt.Errorf("the browser %s did not start: %w", options.Path, err)
	}
	ctx, cancel := context.WithTimeout(ctx, launchTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = output.SetReadDeadline(time.Now()) })
	b.URL, err = awaitEndpoint(output)
	stop()
	go func() {
		_, _ = io.Copy(io.Discard, output)
		_ = output.Close()
	}()
	if errors.Is(err, errNoSandbox) {
		const remedy = "install Google Chrome or the package chromium-sandbox, or allow user namespaces"
		return nil, fmt.Errorf("the browser %s did not start: %w; %s", options.Path, err, remedy)
	} else if err != nil {
		const remedy = "check browser.path and browser.headless in config.toml, or run onlooker doctor"
		return nil, fmt.Errorf("the browser %s did not start; %s. It said:\n%w", options.Path, remedy, err)
	}
	endpoint, err := url.Parse(b.URL)
	if err != nil {
		return nil, err
	}
	b.Port, err = strconv.Atoi(endpoint.Port())
	return b, err
}

func (b *Browser) makeScratch() (string, error) {
	if b.snap == nil {
		return os.MkdirTemp(shortTempDir(), scratchPrefix)
	}
	if err := os.MkdirAll(b.snap.common, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(b.snap.common, scratchPrefix)
}

// shortTempDir returns a temporary folder with a short path. Chromium puts a Unix socket in it,
// and a socket's path is limited to about a hundred bytes.
func shortTempDir() string {
	const longest = 24
	if dir := os.TempDir(); len(dir) <= longest {
		return dir
	}
	return "/tmp"
}

// start runs the browser in a process group of its own, and returns its standard error.
func (b *Browser) start(options LaunchOptions) (output *os.File, err error) {
	// The three pipes are its standard error, the debugging pipe that it reads, and the one that it writes.
	const readByBrowser = 1
	var ours, theirs [3]*os.File
	for i := range ours {
		ours[i], theirs[i], err = os.Pipe()
		if err != nil {
			return nil, err
		}
		if i == readByBrowser {
			ours[i], theirs[i] = theirs[i], ours[i]
		}
		defer theirs[i].Close()
	}
	// Nothing is sent on the debugging pipe. The browser quits when it closes, so it cannot outlive this process.
	b.lifeline = ours[1:]
	cmd := exec.Command(options.Path, joinFeatures(flags(options, b.Remains.Scratch))...)
	cmd.Stderr, cmd.ExtraFiles = theirs[0], theirs[1:]
	cmd.Env, cmd.Dir = options.Env, options.Dir
	cmd.Env = append(withoutOtherProxy(cmd.Environ()), "BREAKPAD_DUMP_LOCATION="+b.Remains.Scratch)
	if b.snap == nil { // a snap's scratch folder has too long a path for a socket
		cmd.Env = append(cmd.Env, "TMPDIR="+b.Remains.Scratch)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		_ = ours[0].Close()
		return nil, err
	}
	b.Remains.PID = cmd.Process.Pid
	go func() {
		_ = cmd.Wait()
		// Kill its children at once. Later, the group's number could belong to another program.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		close(b.exited)
	}()
	return ours[0], nil
}

// awaitEndpoint reads the browser's output until it names its endpoint.
// If it never does, the error holds the last lines that it printed.
func awaitEndpoint(output io.Reader) (string, error) {
	const linesKept = 8
	said, lacksSandbox := []string{}, false
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if endpoint, ok := strings.CutPrefix(lines.Text(), "DevTools listening on "); ok {
			return strings.TrimSpace(endpoint), nil
		}
		said = append(said[max(len(said)-linesKept+1, 0):], "  "+lines.Text())
		lacksSandbox = lacksSandbox || sandboxComplaint.MatchString(lines.Text())
	}
	if lacksSandbox {
		return "", errNoSandbox
	}
	if len(said) == 0 {
		return "", errors.New("  nothing")
	}
	return "", errors.New(strings.Join(said, "\n"))
}

// Exited is closed when the browser's process has ended, whoever ended it.
func (b *Browser) Exited() <-chan struct{} { return b.exited }

// Close ends the browser and deletes its temporary files. One with a lasting profile is given time to save it.
func (b *Browser) Close() {
	b.close.Do(func() {
		for _, pipe := range b.lifeline {
			_ = pipe.Close()
		}
		if b.Remains.PID != 0 {
			patience := time.Duration(0)
			if b.keepsProfile {
				patience = quitTimeout
			}
			select {
			case <-b.exited:
			case <-time.After(patience):
				_ = syscall.Kill(-b.Remains.PID, syscall.SIGKILL)
				<-b.exited
			}
		}
		removeScratch(b.Remains.Scratch)
	})
}

func (b *Browser) pageURL(id string) string {
	return fmt.Sprintf("ws://127.0.0.1:%d/devtools/page/%s", b.Port, url.PathEscape(id))
}
