package browser

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const ourProxy = "127.0.0.1:8000"

func TestSortPassesOnWhatItCan(t *testing.T) {
	arguments := "--lang=de -headless --user-data-dir=p --remote-debugging-port=9222 --remote-debugging-pipe " +
		"--proxy-server=http://127.0.0.1:8000/ --proxy-bypass-list=<-loopback> about:blank http://app.test/"
	got := Sort(Command{Program: "/bin/sh", Dir: "/work", Args: strings.Fields(arguments)}, ourProxy)
	want := Wish{
		Command: Command{Program: "/bin/sh", Dir: "/work", Args: []string{"--lang=de"}},
		Profile: "/work/p", Headless: true, Port: "9222", StartPages: []string{"http://app.test/"},
	}
	if difference := cmp.Diff(want, got); difference != "" {
		t.Error(difference)
	}
}

func TestNoFlagLeadsRoundTheProxy(t *testing.T) {
	for flag, detour := range map[string]string{
		"--proxy-server=socks5://127.0.0.1:1":                  "--proxy-server",
		" -proxy-server=127.0.0.1:1":                           "--proxy-server",
		"--proxy-pac-url=http://127.0.0.1/p":                   "--proxy-pac-url",
		"--host-resolver-rules=MAP app.test 127.0.0.1":         "--host-resolver-rules",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE a.com": "",
		"--proxy-server='direct://'":                           "",
		"--proxy-bypass-list=*":                                "",
		"--no-proxy-server":                                    "",
	} {
		got := Sort(Command{Args: []string{flag}, CanShow: true}, ourProxy)
		if len(got.Args) != 0 || len(got.Notes) != 1 || got.Detour != detour {
			t.Errorf("%s: want it left out, with one note and the detour %q; got %+v", flag, detour, got)
		}
	}
}

func TestAMissingBrowserIsNotedOnlyIfTheAgentChoseIt(t *testing.T) {
	for program, notes := range map[string]int{
		"/nowhere/chrome": 1,
		"/nowhere/ms-playwright/chromium_headless_shell-1260/chrome-headless-shell-linux64/chrome-headless-shell": 0,
		"/nowhere/puppeteer/chrome/linux-156.0.1/chrome-linux64/chrome":                                           0,
	} {
		if got := Sort(Command{Program: program, CanShow: true}, ourProxy); got.Program != "" || len(got.Notes) != notes {
			t.Errorf("%s: want onlooker's browser and %d notes, got %+v", program, notes, got)
		}
	}
}
