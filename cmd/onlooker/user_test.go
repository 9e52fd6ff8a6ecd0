package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"onlooker/daemon"
	"onlooker/internal/desk"
	"onlooker/internal/testkit"
)

// user is someone at a shell, with a home and a temporary folder that nothing else uses.
type user struct {
	t            testing.TB
	dir, scratch string
	home         daemon.Home
	env          []string
}

func newUser(t testing.TB, dir string) *user {
	// Browsers only use a temporary folder whose name is short.
	scratch, err := os.MkdirTemp("/tmp", "ol")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(scratch) })
	u := &user{t: t, dir: dir, scratch: scratch}
	u.home, err = daemon.HomeAt(filepath.Join(dir, "home"))
	testkit.Must(t, err)
	u.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(dir, "user"), "ONLOOKER_HOME=" + u.home.State, "TMPDIR=" + scratch,
		"GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + os.Getenv("GOCOVERDIR")}
	u.configure("headless = true")
	u.write("desk.toml", string(desk.Policy))
	return u
}

// parallelUser is the user of a test that runs beside others.
func parallelUser(t *testing.T) *user {
	t.Parallel()
	return newUser(t, t.TempDir())
}

func (u *user) write(name, text string) {
	testkit.Must(u.t, daemon.WriteFile(filepath.Join(u.dir, name), []byte(text)))
}

func (u *user) configure(browser string) { u.write("home/config.toml", testkit.Config("", browser)) }

func (u *user) command(name string, arguments ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	u.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, name, arguments...)
	command.Dir, command.Env, command.WaitDelay = u.dir, u.env, time.Second
	return command
}

// exits runs onlooker, which must end with a status, and returns its standard output.
func (u *user) exits(code int, arguments ...string) string {
	u.t.Helper()
	var stderr strings.Builder
	command := u.command("onlooker", arguments...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if command.ProcessState.ExitCode() != code {
		u.t.Fatalf("onlooker %v: want exit %d, got %v:\n%s%s", arguments, code, err, stdout, &stderr)
	}
	return string(stdout)
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	testkit.Must(t, json.Unmarshal([]byte(text), &value))
	return value
}

// transcript collects what a process prints.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
	read int
}

func (s *transcript) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *transcript) printed() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// await waits for a text that follows the one last awaited.
func (s *transcript) await(t testing.TB, text string) {
	t.Helper()
	testkit.Must(t, eventually(func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		at := strings.Index(s.text.String()[s.read:], text)
		if at < 0 {
			return fmt.Errorf("%q never came in:\n%s", text, &s.text)
		}
		s.read += at + len(text)
		return nil
	}))
}

func eventually(condition func() error) error {
	for deadline := time.Now().Add(testkit.Patience); ; time.Sleep(20 * time.Millisecond) {
		if err := condition(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// process is onlooker, running in the background.
type process struct {
	*exec.Cmd
	transcript
}

func (u *user) spawn(arguments ...string) *process {
	p := &process{Cmd: u.command("onlooker", arguments...)}
	p.Stdout, p.Stderr = &p.transcript, &p.transcript
	testkit.Must(u.t, p.Start())
	u.t.Cleanup(p.kill)
	return p
}

func (p *process) kill() { _, _ = p.Process.Kill(), p.Wait() }

func (p *process) exits(t testing.TB, code int) {
	t.Helper()
	if err := p.Wait(); p.ProcessState.ExitCode() != code {
		t.Fatalf("want exit %d, got %v:\n%s", code, err, &p.text)
	}
}

// daemon starts one in the foreground, and waits until it is ready.
func (u *user) daemon() (*process, *daemon.Status) {
	u.t.Helper()
	p := u.spawn("daemon")
	p.await(u.t, "\nproxy ")
	client, err := daemon.Dial(u.home)
	testkit.Must(u.t, err)
	status, err := client.Status(u.t.Context())
	testkit.Must(u.t, err)
	return p, status
}

func (u *user) stopDaemon() {
	if client, err := daemon.Dial(u.home); err == nil {
		_ = client.Stop(context.Background())
	}
}

// processes lists the command lines that name the user's temporary folder or profile, as a browser's do.
func (u *user) processes() (found []string) {
	all, err := exec.Command("ps", "-Aww", "-o", "command=").Output()
	testkit.Must(u.t, err)
	for line := range strings.Lines(string(all)) {
		if strings.Contains(line, u.scratch+"/") || strings.Contains(line, u.home.State+"/profile") {
			found = append(found, line)
		}
	}
	return found
}

// leftovers waits until no browser process and no temporary file of the user's remains.
func (u *user) leftovers() error {
	return eventually(func() error {
		files, err := os.ReadDir(u.scratch)
		if processes := u.processes(); len(files)+len(processes) > 0 {
			return fmt.Errorf("left behind: %v %v", files, processes)
		}
		return err
	})
}

// through is a client that uses a daemon's proxy, for loopback too.
func through(t testing.TB, status *daemon.Status) *http.Client {
	proxy, err := url.Parse(status.ProxyURL)
	testkit.Must(t, err)
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func send(client *http.Client, method, address string) error {
	request, err := http.NewRequest(method, address, strings.NewReader("note=hello"))
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, response.Body)
	_ = response.Body.Close()
	return err
}
