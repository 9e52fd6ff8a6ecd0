package witness

import (
	"net"
	"os"
	"path/filepath"
	"slices"
)

func flags(options LaunchOptions, scratch string) []string {
	flags := []string{
		"--user-data-dir=" + options.Profile, "--disk-cache-dir=" + filepath.Join(scratch, "cache"),
		"--remote-debugging-port=0", "--remote-debugging-pipe", "--window-size=1280,900",
		// Nothing may stop to ask a question.
		"--no-first-run", "--no-default-browser-check", "--disable-search-engine-choice-screen",
		"--hide-crash-restore-bubble", "--password-store=basic", "--use-mock-keychain",
		"--disable-popup-blocking", "--disable-prompt-on-repost",
		// A container's /dev/shm is often too small.
		"--disable-dev-shm-usage",
		// The browser should make as few requests of its own as it can.
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--disable-default-apps", "--disable-breakpad", "--disable-domain-reliability",
		"--disable-component-extensions-with-background-pages",
		// A throttled tab would keep its agent, and our script, waiting.
		"--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows",
		"--disable-renderer-backgrounding",
		// QUIC and WebRTC's UDP would go around the proxy.
		"--disable-quic", "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
		// Prerender2 is among these because the observer would not see a prerendered page.
		"--disable-features=Prerender2,Translate,MediaRouter,OptimizationHints," +
			"AutofillServerCommunication,HttpsUpgrades,PaintHolding",
	}
	if options.Headless {
		flags = append(flags, "--headless=new", "--mute-audio")
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // Chromium will not start as root without it
	}
	if options.Proxy != "" {
		flags = append(flags, "--proxy-server=http://"+options.Proxy, "--proxy-bypass-list=<-loopback>",
			"--ignore-certificate-errors-spki-list="+options.TrustSPKI, "--test-type")
	}
	if options.AllowHosts != nil && !slices.Contains(options.AllowHosts, "*") {
		rules := "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
		for _, host := range options.AllowHosts {
			rules += ", EXCLUDE " + host
		}
		if proxyHost, _, err := net.SplitHostPort(options.Proxy); err == nil {
			rules += ", EXCLUDE " + proxyHost
		}
		flags = append(flags, "--host-resolver-rules="+rules)
	}
	return append(append(flags, options.Args...), "about:blank")
}

// seedPreferences keeps a new profile from saving passwords, and from loading pages that nobody asked for.
func seedPreferences(profile string) error {
	const preferences = `{"credentials_enable_service":false,"profile":{"password_manager_leak_detection":false},` +
		`"net":{"network_prediction_options":2},"search":{"suggest_enabled":false},"translate":{"enabled":false}}`
	path := filepath.Join(profile, "Default", "Preferences")
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(preferences), 0o600)
}
