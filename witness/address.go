package witness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"onlooker/internal/webtext"
)

const (
	// activePortFile is where a browser that can be debugged writes its port and path, in its profile's folder.
	activePortFile = "DevToolsActivePort"
	allowDebugging = "start the browser with --remote-debugging-port, or allow debugging at chrome://inspect/#remote-debugging"

	discoveryTimeout = 15 * time.Second
)

var activePort = regexp.MustCompile(`^(\d{1,5})\r?\n(/devtools/browser\S*)`)

// usualProfiles lists where the browser with a name, "chrome" or "chromium", keeps its user's profile.
func usualProfiles(name string) []string {
	home, _ := os.UserHomeDir()
	config, _ := os.UserConfigDir()
	switch onMac := runtime.GOOS == "darwin"; {
	case name == "chrome" && onMac:
		return []string{filepath.Join(config, "Google", "Chrome")}
	case name == "chrome":
		return []string{filepath.Join(config, "google-chrome")}
	case name == "chromium" && onMac:
		return []string{filepath.Join(config, "Chromium")}
	case name == "chromium":
		return []string{filepath.Join(config, "chromium"), filepath.Join(home, "snap", "chromium", "common", "chromium")}
	}
	return nil
}

// Locate makes a URL of a browser's address. That may be a URL already, or HOST:PORT. It may also be "chrome" or
// "chromium" for the user's own, or the path of a profile's folder or of the DevToolsActivePort file in it.
func Locate(address string) (string, error) {
	if strings.Contains(address, "://") {
		return address, nil
	}
	places := usualProfiles(address)
	if filepath.IsAbs(address) || strings.HasPrefix(address, ".") {
		places = []string{strings.TrimSuffix(address, activePortFile)}
	}
	if places == nil {
		return "http://" + address, nil
	}
	var failure error
	for _, place := range places {
		path := filepath.Join(place, activePortFile)
		text, err := os.ReadFile(path)
		if found := activePort.FindSubmatch(text); found != nil {
			return fmt.Sprintf("ws://127.0.0.1:%s%s", found[1], found[2]), nil
		}
		failure = cmp.Or(failure, err, fmt.Errorf("%s does not hold a port and a path", path))
	}
	return "", fmt.Errorf("the browser cannot be found: %w; %s", failure, allowDebugging)
}

// Endpoint finds the CDP WebSocket URL behind an http:// address. A ws:// one is returned as it is.
func Endpoint(ctx context.Context, address string) (string, error) {
	given, err := parseAddress(address)
	if err != nil {
		return "", err
	}
	found, err := discover(ctx, direct, given, nil)
	if err != nil {
		return "", err
	}
	return found.String(), nil
}

// parseAddress never quotes the address in its error, since that may hold a token.
func parseAddress(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	isSound := err == nil && u.Host != "" && slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme)
	if !isSound {
		return nil, errors.New("the browser's address is not a URL; begin it with http://, https://, ws:// or wss://, " +
			"and percent-encode any password in it")
	}
	return u, nil
}

// discover asks an HTTP address for its WebSocket URL.
func discover(ctx context.Context, client *http.Client, given *url.URL, header http.Header) (*url.URL, error) {
	if strings.HasPrefix(given.Scheme, "ws") {
		return given, nil
	}
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	request := &http.Request{Method: http.MethodGet, URL: under(given, "/json/version"), Header: header, Host: header.Get("Host")}
	response, err := client.Do(request.WithContext(ctx))
	if err != nil {
		return nil, withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		// A Chrome that asks its user about each connection serves no HTTP, and needs no id in the path.
		return reachedAs(given, under(given, "/devtools/browser")), nil
	}
	var version struct {
		URL string `json:"webSocketDebuggerUrl"`
	}
	_ = json.UnmarshalRead(io.LimitReader(response.Body, 1<<20), &version) // the URL is then empty
	named, err := parseAddress(version.URL)
	if err != nil {
		return nil, statusError(response.StatusCode)
	}
	// A browser behind a tunnel or in a container gives the address that it has on its own machine.
	isItsOwnView := webtext.IsLoopback(named.Hostname()) || net.ParseIP(named.Hostname()).IsUnspecified()
	if isItsOwnView || named.Host == given.Host {
		return reachedAs(given, named), nil
	}
	return named, nil
}

func under(base *url.URL, path string) *url.URL {
	u := *base
	u.Path, u.RawPath = strings.TrimSuffix(base.Path, "/")+path, ""
	return &u
}

// reachedAs is the WebSocket URL with the path that a browser named, and the host and credentials that were given.
func reachedAs(given, named *url.URL) *url.URL {
	u := *named
	u.Scheme, u.Host, u.User = strings.Replace(given.Scheme, "http", "ws", 1), given.Host, given.User
	u.RawQuery = cmp.Or(named.RawQuery, given.RawQuery)
	return &u
}

// withoutURL takes off the part of an HTTP client's error that quotes the URL.
func withoutURL(err error) error {
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		return quoting.Err
	}
	return err
}

// statusError is an answer that a browser would not have given.
type statusError int

func (code statusError) Error() string {
	return fmt.Sprintf("it answered %d %s, and not as a browser does", int(code), http.StatusText(int(code)))
}
