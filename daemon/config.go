package daemon

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"onlooker/internal/webtext"

	"onlooker/internal/tomldoc"
	"onlooker/proxy"
	"onlooker/witness"
)

const (
	configVersion = 1
	anyPort       = "127.0.0.1:0"
)

// config is config.toml with its defaults filled in. config.example.toml describes each key.
type config struct {
	proxyListen, cdpListen, uiListen string
	upstream                         proxy.Settings

	launch, screenshots bool
	headless            bool
	browserPath         string
	browserArgs         []string

	answerWithin time.Duration
	leaseTerm    time.Duration // no key sets it

	maxSize int64
	maxAge  time.Duration

	// pending describes the changes to the file that are not in force until a restart.
	pending []string
}

func defaultConfig() *config {
	return &config{proxyListen: anyPort, cdpListen: anyPort, uiListen: anyPort, launch: true, screenshots: true,
		headless: !witness.HasDisplay(), answerWithin: time.Minute, leaseTerm: LeaseTerm, maxSize: 2 << 30, maxAge: 14 * 24 * time.Hour}
}

func (h Home) readConfig() ([]byte, error) {
	text, err := readLimited(h.ConfigFile(), tomldoc.MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

// Browser returns the path of the browser that the configuration leads to. The error is the
// configuration's own, if it has one.
func (h Home) Browser() (string, error) {
	c, err := h.loadConfig()
	if err != nil {
		return "", err
	}
	return witness.Find(c.browserPath)
}

func (h Home) loadConfig() (*config, error) {
	text, err := h.readConfig()
	if err != nil {
		return nil, err
	}
	return parseConfig(h.ConfigFile(), text)
}

func parseConfig(path string, text []byte) (*config, error) {
	doc, err := tomldoc.Parse(path, text)
	if err != nil {
		return nil, err
	}
	c, r := defaultConfig(), configReader{doc, filepath.Dir(path)}
	type keys = map[string]func(*tomldoc.Node)
	tables := map[string]keys{
		"proxy": {
			"listen":       func(n *tomldoc.Node) { c.proxyListen = r.listen(n) },
			"allow_hosts":  func(n *tomldoc.Node) { c.upstream.AllowHosts = r.hosts(n) },
			"tunnel_hosts": func(n *tomldoc.Node) { c.upstream.TunnelHosts = r.hosts(n) },
			"upstream_ca":  func(n *tomldoc.Node) { c.upstream.Roots = r.certificates(n) },
			"upstream":     func(n *tomldoc.Node) { c.upstream.Via = r.proxyURL(n) },
		},
		"cdp": {"listen": func(n *tomldoc.Node) { c.cdpListen = r.listen(n) }},
		"ui": {
			"listen":        func(n *tomldoc.Node) { c.uiListen = r.listen(n) },
			"answer_within": func(n *tomldoc.Node) { c.answerWithin = r.Duration(n) },
		},
		"browser": {
			"launch":      func(n *tomldoc.Node) { c.launch = r.Bool(n) },
			"headless":    func(n *tomldoc.Node) { c.headless = r.Bool(n) },
			"screenshots": func(n *tomldoc.Node) { c.screenshots = r.Bool(n) },
			"args":        func(n *tomldoc.Node) { c.browserArgs = r.Strings(n) },
			"path": func(n *tomldoc.Node) {
				if c.browserPath, _ = r.String(n); strings.Contains(c.browserPath, "/") {
					c.browserPath = r.path(c.browserPath)
				}
			},
		},
		"history": {
			"max_size": func(n *tomldoc.Node) { c.maxSize = r.size(n) },
			"max_age":  func(n *tomldoc.Node) { c.maxAge = r.age(n) },
		},
	}
	for _, table := range doc.Root.Children {
		switch known := tables[table.Key]; {
		case table.Key == "version":
			if doc.OtherVersion(table, configVersion) {
				doc.Errorf(table, "this onlooker reads version %d of the configuration, not %s; upgrade it", configVersion, table.Describe())
			}
		case known == nil:
			doc.Unknown(table, "the configuration", slices.Sorted(maps.Keys(tables)))
		default:
			for _, n := range doc.Table(table) {
				if read := known[n.Key]; read != nil {
					read(n)
				} else {
					doc.Unknown(n, "["+table.Key+"]", slices.Sorted(maps.Keys(known)))
				}
			}
		}
	}
	if via, allowed := c.upstream.Via, c.upstream.AllowHosts; via != nil && allowed != nil && !webtext.MatchHost(allowed, via.Hostname()) {
		doc.Errorf(doc.Root.Get("proxy").Get("upstream"), "%s is not in allow_hosts, so it may not be dialled; add it there", via.Hostname())
	}
	return c, doc.Err()
}

type configReader struct {
	*tomldoc.Document
	dir string
}

// path resolves a path that is relative to the configuration, or to ~.
func (r configReader) path(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		user, _ := os.UserHomeDir()
		return filepath.Join(user, rest)
	} else if !filepath.IsAbs(path) {
		return filepath.Join(r.dir, path)
	}
	return path
}

func (r configReader) listen(n *tomldoc.Node) string {
	address, ok := r.String(n)
	host, port, err := net.SplitHostPort(strings.TrimSpace(address))
	if _, portErr := strconv.ParseUint(port, 10, 16); ok && (err != nil || portErr != nil) {
		r.Errorf(n, `listen must be an address and a port, like "127.0.0.1:8899"; port 0 means any free one`)
	} else if ok && !webtext.IsLoopback(host) {
		r.Errorf(n, `listen must be on loopback, or anyone on the network could use your browser; write "127.0.0.1:%s"`, port)
	}
	if net.ParseIP(host) == nil {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port)
}

func (r configReader) hosts(list *tomldoc.Node) []string {
	hosts := []string{}
	for _, n := range list.Items() {
		host, ok := r.String(n)
		if host = strings.TrimSpace(host); ok && !webtext.ValidHostPattern(host) {
			r.Errorf(n, `%q is not a host; write a name or an address without scheme or port, like "example.com" or "*.example.com"`, host)
		}
		hosts = append(hosts, host)
	}
	return hosts
}

func (r configReader) certificates(list *tomldoc.Node) (all []*x509.Certificate) {
	for _, n := range list.Items() {
		name, ok := r.String(n)
		if !ok {
			continue
		}
		data, err := readLimited(r.path(name), 4*tomldoc.MaxSize)
		if err != nil {
			r.Errorf(n, "%s cannot be read: %v; a relative path starts at the configuration's folder", r.path(name), errors.Unwrap(err))
			continue
		}
		found, _ := x509.ParseCertificates(data) // it may be DER
		for block, rest := pem.Decode(webtext.DecodeText(data, "")); block != nil; block, rest = pem.Decode(rest) {
			if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
				found = append(found, certificate)
			}
		}
		if len(found) == 0 {
			r.Errorf(n, "%s holds no certificate; it should have a line -----BEGIN CERTIFICATE-----", r.path(name))
		}
		all = append(all, found...)
	}
	return all
}

func (r configReader) proxyURL(n *tomldoc.Node) *url.URL {
	text, ok := r.String(n)
	via, err := url.Parse(text)
	if ok && (err != nil || via.Scheme != "http" || via.Port() == "") {
		r.Errorf(n, `upstream must be an HTTP proxy with its port, like "http://proxy.example.com:3128"`)
		return nil
	}
	return via
}

func (r configReader) age(n *tomldoc.Node) time.Duration {
	age, err := tomldoc.ParseDuration(fmt.Sprint(n.Value))
	if err != nil {
		r.Errorf(n, `%s must be a length of time such as "14d" or "12h", not %s`, n.Key, n.Describe())
	}
	return age
}

var sizeWithUnit = regexp.MustCompile(`(?i)^\s*(\d{1,12}(?:\.\d+)?)\s*([KMGT]?)(i?)B?\s*$`)

func (r configReader) size(n *tomldoc.Node) int64 {
	parts := sizeWithUnit.FindStringSubmatch(fmt.Sprint(n.Value))
	if parts == nil {
		r.Errorf(n, `%s must be a size like "2GiB" or "500MB", not %s`, n.Key, n.Describe())
		return 0
	}
	size, _ := strconv.ParseFloat(parts[1], 64)
	step := 1000.0
	if parts[3] != "" {
		step = 1024
	}
	if parts[2] != "" {
		size *= math.Pow(step, float64(strings.Index("KMGT", strings.ToUpper(parts[2]))+1))
	}
	return int64(min(size, 1<<62))
}
