package devtools

import (
	"cmp"
	"context"
	"errors"
	"strings"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/driver"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

func emulateCommand() command.Command {
	return command.OnPage(executorkit.Spec{
		ID:    "chrome.devtools.emulate",
		Title: "Emulate a device, place or connection",
		Description: "Changes what is given for this tab, keeps the rest, and returns all that is in force. " +
			"A site reads the position only with its geolocation permission.",
		HumanPath:   "Developer tools → Device toolbar, Sensors, Rendering and Network conditions",
		SideEffects: []string{"tab"},
		Sensitivity: surface.Low,
	}, emulate)
}

// conditions is all that a tab emulates. The zero value is nothing.
type conditions struct {
	Device      string    `json:"device,omitzero" jsonschema:"enum=phone,enum=tablet,enum=desktop"`
	Width       int64     `json:"width,omitzero" jsonschema:"minimum=100,maximum=8000"`
	Height      int64     `json:"height,omitzero" jsonschema:"minimum=100,maximum=8000"`
	UserAgent   string    `json:"user_agent,omitzero" jsonschema:"maxLength=1000"`
	Locale      string    `json:"locale,omitzero" jsonschema:"pattern=^[A-Za-z]+(-[A-Za-z0-9]+)*$" jsonschema_description:"Like de-CH."`
	Timezone    string    `json:"timezone,omitzero" jsonschema_description:"Like Asia/Tokyo."`
	Position    *position `json:"position,omitzero"`
	ColorScheme string    `json:"color_scheme,omitzero" jsonschema:"enum=light,enum=dark"`
	Network     string    `json:"network,omitzero" jsonschema:"enum=online,enum=offline,enum=3g,enum=4g"`
	CPUSlowdown float64   `json:"cpu_slowdown,omitzero" jsonschema:"minimum=1,maximum=20"`
}

type position struct {
	Latitude  float64 `json:"latitude" jsonschema:"minimum=-90,maximum=90"`
	Longitude float64 `json:"longitude" jsonschema:"minimum=-180,maximum=180"`
}

type emulateArgs struct {
	conditions
	Reset bool `json:"reset,omitzero" jsonschema_description:"First undo all emulation."`
	command.InTab
}

func emulate(ctx context.Context, call command.TabCall, in emulateArgs) (conditions, error) {
	inForce := browser.Attached[conditions](&call.Tab.Attachments)
	kept := *inForce
	if in.Reset {
		kept = conditions{}
	} else if in.Device != "" {
		kept.Width, kept.Height = 0, 0
	}
	wanted := conditions{
		cmp.Or(in.Device, kept.Device), cmp.Or(in.Width, kept.Width), cmp.Or(in.Height, kept.Height), cmp.Or(in.UserAgent, kept.UserAgent),
		cmp.Or(in.Locale, kept.Locale), cmp.Or(in.Timezone, kept.Timezone), cmp.Or(in.Position, kept.Position),
		cmp.Or(in.ColorScheme, kept.ColorScheme), cmp.Or(in.Network, kept.Network), cmp.Or(in.CPUSlowdown, kept.CPUSlowdown),
	}
	err := wanted.apply(ctx, call.Tab)
	if message, refused := protocol.Refusal(err); refused {
		return *inForce, errors.Join(surface.Errorf(surface.InvalidArgument, "nothing was changed: %s", message), inForce.apply(ctx, call.Tab))
	} else if err != nil {
		return *inForce, err
	}
	*inForce = wanted
	return wanted, driver.AwaitPaint(ctx, call.Tab)
}

func (c conditions) apply(ctx context.Context, t *browser.Tab) error {
	s := t.Session
	var place emulation.SetGeolocationOverrideParams
	located := protocol.Do(ctx, s, emulation.ClearGeolocationOverride, cdp.Empty{})
	if c.Position != nil {
		place.Latitude, place.Longitude, place.Accuracy = &c.Position.Latitude, &c.Position.Longitude, new(10.0)
		located = protocol.Do(ctx, s, emulation.SetGeolocationOverride, place)
	}
	scheme := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: c.ColorScheme}}
	return errors.Join(
		located,
		c.applyDevice(ctx, t),
		c.applyNetwork(ctx, s),
		protocol.Do(ctx, s, emulation.SetLocaleOverride, emulation.SetLocaleOverrideParams{Locale: c.Locale}),
		// Chrome checks a zone only while no other is in force.
		protocol.Do(ctx, s, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{}),
		protocol.Do(ctx, s, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: c.Timezone}),
		protocol.Do(ctx, s, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: scheme}),
		protocol.Do(ctx, s, emulation.SetCPUThrottlingRate, emulation.SetCPUThrottlingRateParams{Rate: max(c.CPUSlowdown, 1)}),
	)
}

func (c conditions) applyDevice(ctx context.Context, t *browser.Tab) error {
	screen := map[string]emulation.SetDeviceMetricsOverrideParams{
		"phone":  {Width: 393, Height: 851, DeviceScaleFactor: 2, Mobile: true},
		"tablet": {Width: 820, Height: 1180, DeviceScaleFactor: 2, Mobile: true},
	}[c.Device]
	screen.Width, screen.Height = cmp.Or(c.Width, screen.Width), cmp.Or(c.Height, screen.Height)

	agent := c.UserAgent
	if agent == "" && (screen.Mobile || c.Locale != "") {
		version, err := protocol.Call(ctx, t.Browser.Root(), cdpbrowser.GetVersion, cdp.Empty{})
		if err != nil {
			return err
		}
		if agent = version.UserAgent; screen.Mobile {
			_, engine, _ := strings.Cut(agent, ") ")
			agent = "Mozilla/5.0 (Linux; Android 10; K) " + engine
		}
		if c.Device == "phone" {
			agent = strings.Replace(agent, " Safari/", " Mobile Safari/", 1)
		}
	}
	s := t.Session
	sized := protocol.Do(ctx, s, emulation.ClearDeviceMetricsOverride, cdp.Empty{})
	if screen.Width+screen.Height > 0 {
		sized = protocol.Do(ctx, s, emulation.SetDeviceMetricsOverride, screen)
	}
	return errors.Join(
		sized,
		protocol.Do(ctx, s, emulation.SetTouchEmulationEnabled, emulation.SetTouchEmulationEnabledParams{Enabled: screen.Mobile}),
		protocol.Do(ctx, s, emulation.SetUserAgentOverride, emulation.SetUserAgentOverrideParams{UserAgent: agent, AcceptLanguage: c.Locale}),
	)
}

func (c conditions) applyNetwork(ctx context.Context, s *protocol.Session) error {
	const kilobits, unlimited = 1000 / 8, -1
	line, limited := map[string]network.Conditions{
		"offline": {Offline: true},
		"3g":      {Latency: 400, DownloadThroughput: 400 * kilobits, UploadThroughput: 400 * kilobits},
		"4g":      {Latency: 60, DownloadThroughput: 9000 * kilobits, UploadThroughput: 1500 * kilobits},
	}[c.Network]
	var rules network.EmulateNetworkConditionsByRuleParams
	state := network.OverrideNetworkStateParams{DownloadThroughput: unlimited, UploadThroughput: unlimited}
	if limited {
		rules.MatchedNetworkConditions = []*network.Conditions{&line}
		state = network.OverrideNetworkStateParams{
			Offline: line.Offline, Latency: line.Latency, DownloadThroughput: line.DownloadThroughput, UploadThroughput: line.UploadThroughput,
		}
	}
	return errors.Join(
		protocol.Do(ctx, s, network.EmulateNetworkConditionsByRule, rules),
		protocol.Do(ctx, s, network.OverrideNetworkState, state),
	)
}
