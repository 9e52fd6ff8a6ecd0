package witness

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLocate(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	profile := usualProfiles("chrome")[0]
	must(t, os.MkdirAll(profile, 0o700))
	file := filepath.Join(profile, activePortFile)
	must(t, os.WriteFile(file, []byte("4321\n/devtools/browser/id"), 0o600))
	const active = "ws://127.0.0.1:4321/devtools/browser/id"
	for address, want := range map[string]string{
		"chrome": active, profile: active, file: active, "localhost:4321": "http://localhost:4321", "wss://a/b?c": "wss://a/b?c",
	} {
		if got, err := Locate(address); got != want {
			t.Errorf("%s is at %s (%v)", address, got, err)
		}
	}
	must(t, os.WriteFile(file, []byte("4321@other.test\n/devtools/browser/id"), 0o600))
	for _, address := range []string{"chrome", "chromium"} {
		if _, err := Locate(address); err == nil || !strings.Contains(err.Error(), "chrome://inspect") {
			t.Errorf("%s gave %v", address, err)
		}
	}
}

func TestEndpointKeepsTheWayInThatWasGiven(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/base/json/version" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, `{"webSocketDebuggerUrl": "ws://0.0.0.0:3000/devtools/browser/id"}`)
	}))
	defer server.Close()
	for given, want := range map[string]string{"/base/?token=t": "/devtools/browser/id?token=t", "": "/devtools/browser"} {
		got, err := Endpoint(t.Context(), server.URL+given)
		if got != "ws://"+server.Listener.Addr().String()+want {
			t.Errorf("%q led to %s (%v)", given, got, err)
		}
	}
}
