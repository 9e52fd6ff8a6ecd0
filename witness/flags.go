package witness

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var disabledFeatures = []string{
	// The observer would not see a prerendered page.
	"Prerender2",
	// These make requests of the browser's own, or put something over the page.
	"Translate", "MediaRouter", "OptimizationHints", "AutofillServerCommunication", "LensOverlay",
	"NetworkTimeServiceQuerying", "AimEnabled", "PreconnectToSearch",
	// An http:// address must stay one.
	"HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable",
	// Playwright turns these off in a browser that it launches, and scripts written for it rely on that.
	"PaintHolding", "AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose",
	"ThirdPartyStoragePartitioning", "SuppressFullscreenFromUnfocusedView", "AvoidCorsURLLoaderRestartOnRedirect",
}

// hasMouse makes a headless browser match (hover: hover) and (pointer: fine), so that pages show their desktop controls.
const hasMouse = "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4"

func flags(options LaunchOptions, scratch string) []string {
	flags := []string{
		"--user-data-dir=" + options.Profile, "--disk-cache-dir=" + filepath.Join(scratch, "cache"),
		"--remote-debugging-port=0", "--remote-debugging-pipe", "--window-size=1280,900",
		// Nothing may stop to ask a question.
		"--no-first-run", "--no-default-browser-check", "--disable-search-engine-choice-screen",
		"--hide-crash-restore-bubble", "--password-store=basic", "--use-mock-keychain",
		"--disable-popup-blocking", "--disable-prompt-on-repost", "--disable-hang-monitor", "--no-service-autorun",
		// A container's /dev/shm is often too small.
		"--disable-dev-shm-usage",
		// The browser should make as few requests of its own as it can.
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--disable-default-apps", "--disable-breakpad", "--disable-domain-reliability",
		"--disable-component-extensions-with-background-pages", "--metrics-recording-only",
		// A throttled tab would keep its agent, and our script, waiting.
		"--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows",
		"--disable-renderer-backgrounding", "--disable-ipc-flooding-protection", "--allow-pre-commit-input",
		// A page that comes out of the back-forward cache does not load, and agents wait for it to.
		"--disable-back-forward-cache",
		// A page should behave and look the same on every machine, and have WebGL on one without a GPU.
		"--disable-field-trial-config", "--force-color-profile=srgb", "--enable-unsafe-swiftshader",
		// QUIC and WebRTC's UDP would go around the proxy.
		"--disable-quic", "--webrtc-ip-handling-policy=disable_non_proxied_udp",
		"--disable-features=" + strings.Join(disabledFeatures, ","),
	}
	if options.Headless {
		flags = append(flags, "--headless=new", "--mute-audio", "--hide-scrollbars", hasMouse)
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
	return append(joinLists(append(flags, options.Args...)), "about:blank")
}

// joinLists makes one flag of each that holds a list and is given more than once. Chromium would read only the last.
func joinLists(flags []string) []string {
	for _, name := range []string{"--disable-features=", "--enable-features=", "--blink-settings="} {
		var lists []string
		flags = slices.DeleteFunc(flags, func(flag string) bool {
			list, isIt := strings.CutPrefix(flag, name)
			if isIt {
				lists = append(lists, list)
			}
			return isIt
		})
		if lists != nil {
			flags = append(flags, name+strings.Join(lists, ","))
		}
	}
	return flags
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
