package witness

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/runtime"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inPage starts a browser, and returns what a script's promise gives in a page on loopback.
func inPage(t *testing.T, script string, args ...string) string {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<p>page") }))
	defer site.Close()
	browser, err := Launch(t.Context(), LaunchOptions{Headless: true, AllowHosts: []string{"127.0.0.1"}, Args: args})
	must(t, err)
	defer browser.Close()
	driver, err := Drive(browser.URL)
	must(t, err)
	defer driver.Close()
	must(t, driver.Visit(t.Context(), site.URL))
	remote, err := Connect(t.Context(), browser.URL, ConnectOptions{})
	must(t, err)
	defer remote.Close()
	tabs, err := remote.Tabs(t.Context())
	must(t, err)
	for _, tab := range tabs {
		if strings.HasPrefix(tab.URL, site.URL) {
			c, err := dial(t.Context(), browser.pageURL(tab.ID), []string{runtime.Evaluate.Method})
			must(t, err)
			defer c.close()
			go c.read(func(*cdproto.Message) {})
			answer, err := send(c, "", runtime.Evaluate, runtime.EvaluateParams{
				Expression: script, AwaitPromise: new(true), ReturnByValue: new(true), UserGesture: new(true)})(t.Context())
			must(t, err)
			return string(answer.Result.Value)
		}
	}
	t.Fatalf("the page is not among %v", tabs)
	return ""
}

// stunServer counts binding requests, and answers each so that the browser stops asking.
func stunServer(t *testing.T) (address string, heard *atomic.Int32) {
	socket, err := net.ListenPacket("udp4", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	heard = new(atomic.Int32)
	go func() {
		for request := make([]byte, 1500); ; {
			_, from, err := socket.ReadFrom(request)
			if err != nil {
				return
			}
			heard.Add(1)
			success := append([]byte{1, 1, 0, 12}, request[4:20]...)
			mappedAddress := []byte{0, 1, 0, 8, 0, 1, 0x30, 0x39, 127, 0, 0, 1}
			_, _ = socket.WriteTo(append(success, mappedAddress...), from)
		}
	}()
	return socket.LocalAddr().String(), heard
}

func TestFlagsByTheirEffect(t *testing.T) {
	const script = `(async () => {
		const peer = new RTCPeerConnection({iceServers: [{urls: "stun:%s"}]});
		peer.createDataChannel("");
		await new Promise(done => {
			peer.onicecandidate = e => (!e.candidate || e.candidate.type == "srflx") && done();
			peer.setLocalDescription();
		});
		peer.close();
		return matchMedia("(hover: hover)").matches;
	})()`
	// The second keeps the browser from announcing itself to the local network.
	onLoopback := []string{"--allow-loopback-in-peer-connection", "--disable-features=WebRtcHideLocalIpsWithMdns"}
	address, heard := stunServer(t)
	if hovers := inPage(t, fmt.Sprintf(script, address), onLoopback...); hovers != "true" || heard.Load() != 0 {
		t.Errorf("the page has a mouse: %s; UDP packets that it sent: %d", hovers, heard.Load())
	}
	inPage(t, fmt.Sprintf(script, address), append(onLoopback, "--webrtc-ip-handling-policy=default")...)
	if heard.Load() == 0 {
		t.Error("no UDP came even where it is allowed, so this test shows nothing")
	}
}

func TestAUsersFeaturesAreAddedToOurs(t *testing.T) {
	var lists []string
	for _, flag := range flags(LaunchOptions{Args: []string{"--disable-features=Theirs"}}, "") {
		if strings.HasPrefix(flag, "--disable-features=") {
			lists = append(lists, flag)
		}
	}
	if len(lists) != 1 || !strings.Contains(lists[0], "Prerender2") || !strings.HasSuffix(lists[0], ",Theirs") {
		t.Errorf("got %q", lists)
	}
}

// pretendBrowser starts as a browser does, and ends when its debugging pipe closes.
const pretendBrowser = "echo DevTools listening on ws://127.0.0.1:1/devtools/browser/x >&2; read line <&3"

func install(t *testing.T, dir, name, script string) string {
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	return path
}

func TestABrowserWithNoSandboxGivesWayToTheNext(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	first := install(t, dir, "chromium", "echo 'FATAL: No usable sandbox!' >&2\n"+strings.Repeat("echo '#0 stack' >&2\n", 20))
	second := install(t, dir, "google-chrome", pretendBrowser)
	browser, err := Launch(t.Context(), LaunchOptions{})
	must(t, err)
	browser.Close()
	if browser.Path != second {
		t.Errorf("%s started", browser.Path)
	}
	if _, err := Launch(t.Context(), LaunchOptions{Path: first}); !errors.Is(err, errNoSandbox) {
		t.Errorf("a browser that was asked for by name gave %v", err)
	}
	install(t, dir, "chromium", "echo another trouble >&2")
	if _, err := Launch(t.Context(), LaunchOptions{}); err == nil || !strings.Contains(err.Error(), "another trouble") {
		t.Errorf("another failure gave %v", err)
	}
}

func TestASnapGetsFoldersThatItCanWriteIn(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	wrapper := install(t, t.TempDir(), "chromium-browser", "# stands for: exec /snap/bin/chromium\n"+pretendBrowser)
	for profile, want := range map[string]string{
		"":                            "/snap/chromium/common/" + scratchPrefix,
		home + "/.local/state/o/prof": "/snap/chromium/common/onlooker/.local/state/o/prof",
		"/var/lib/o/prof":             "/snap/chromium/common/onlooker/var/lib/o/prof",
		home + "/work/.o/prof":        "/work/.o/prof",
	} {
		browser, err := Launch(t.Context(), LaunchOptions{Path: wrapper, Profile: profile})
		must(t, err)
		_, err = os.Stat(filepath.Join(browser.Profile, "Default", "Preferences"))
		browser.Close()
		if err != nil || !strings.HasPrefix(browser.Profile, home+want) {
			t.Errorf("the profile %q went to %s (%v)", profile, browser.Profile, err)
		}
	}
}
