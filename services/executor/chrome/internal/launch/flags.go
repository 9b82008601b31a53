package launch

import (
	"fmt"
	"os"
	"runtime"
	"strings"
)

// The size of a headless browser's viewport.
const (
	ViewportWidth  = 1280
	ViewportHeight = 720
)

// HasDisplay reports whether a browser could show a window.
func HasDisplay() bool {
	return runtime.GOOS == "darwin" || os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
}

func flags(o Options) []string {
	// The proxy has a made-up name, and no other name or address resolves. So a browser that is talked out of its
	// proxy, as an extension can do, reaches nothing, and no lookup ever leaves it.
	const proxyName = "guard.ahcp.invalid"
	// Chrome's own services are sent to a port that it refuses to use, so they fail before they reach the proxy.
	const nowhere = "https://nowhere.ahcp.invalid:1/"
	list := []string{
		"--user-data-dir=" + o.Profile.UserData(),
		"--remote-debugging-pipe",
		"--enable-unsafe-extension-debugging", // Extensions.loadUnpacked
		"--keep-alive-for-test",               // Closing the last tab does not end the browser.

		fmt.Sprintf("--proxy-server=http://%s:%d", proxyName, o.Proxy.Port()),
		"--proxy-bypass-list=<-loopback>",
		fmt.Sprintf("--host-resolver-rules=MAP %s %s, MAP * ~NOTFOUND", proxyName, o.Proxy.Addr()),
		"--webrtc-ip-handling-policy=disable_non_proxied_udp",
		"--disable-quic",

		"--disable-background-networking",
		"--disable-component-update",
		"--disable-domain-reliability",
		"--disable-sync",
		"--disable-breakpad",
		"--gaia-url=" + nowhere,
		"--gcm-checkin-url=" + nowhere,
		"--component-updater=url-source=" + nowhere,

		"--no-first-run",
		"--no-default-browser-check",
		"--disable-default-apps",
		"--disable-search-engine-choice-screen",
		"--hide-crash-restore-bubble",
		"--disable-hang-monitor",
		"--disable-prompt-on-repost",

		// An agent works in tabs that nobody looks at, and faster than a hand.
		"--disable-background-timer-throttling",
		"--disable-backgrounding-occluded-windows",
		"--disable-renderer-backgrounding",
		"--disable-ipc-flooding-protection",
		"--disable-smooth-scrolling",
		"--allow-pre-commit-input",
		"--disable-back-forward-cache", // Each document then has one life, and its refs end with it.

		// Chromium 156 can crash when a minor collection drops the wrappers that reading a page has made.
		"--js-flags=--no-reclaim-unmodified-wrappers",
		"--enable-features=WebContentsDiscard", // A discarded tab keeps its target, and so its id.
		"--disable-features=" + strings.Join([]string{
			"AutofillServerCommunication", "NetworkTimeServiceQuerying", "OptimizationHints", "Translate", // They call Google.
			"MediaRouter", "DialMediaRouteProvider", // They search the local network.
			"HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", // They try a port that the URL does not name.
			"RenderDocument",                            // With focus emulation, it crashes a tab in one first navigation out of three.
			"Prerender2",                                // It swaps a tab's target.
			"ProcessPerSiteUpToMainFrameThreshold",      // One hung tab would hang the others of its site.
			"PaintHolding",                              // It drops input to a page that has just loaded.
			"DeferRendererTasksAfterInput",              // It holds a page's timers until the next frame.
			"WebUIOmniboxPopup", "WebUIOmniboxAimPopup", // They cost 50 MB and half the start-up time.
		}, ","),
	}
	if o.Headless {
		list = append(list, "--headless", "--disable-infobars", "--mute-audio", "--screen-info={1920x1080}",
			fmt.Sprintf("--window-size=%d,%d", ViewportWidth, ViewportHeight),
			// Without a pointer of its own, a headless browser would tell pages that it cannot hover.
			"--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4")
	}
	if runtime.GOOS == "linux" && os.Getenv("DBUS_SESSION_BUS_ADDRESS") == "" {
		list = append(list, "--password-store=basic") // There is no keyring to ask.
	}
	if os.Geteuid() == 0 {
		list = append(list, "--no-sandbox") // Chrome does not start as root with it.
	}
	return append(list, "about:blank")
}
