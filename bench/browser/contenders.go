package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// An operation is named by one of these verbs, and takes up to two strings.
const (
	navigate   = "navigate" // url
	read       = "read"
	readAll    = "read all"
	click      = "click"    // ref
	check      = "check"    // ref
	fill       = "fill"     // ref, value
	choose     = "choose"   // ref, label
	evaluate   = "evaluate" // expression
	screenshot = "screenshot"
)

// contender is one tool, running. For a screenshot, do returns the picture's bytes.
type contender struct {
	do    func(verb, first, second string) (string, error)
	tools func() ([]*mcp.Tool, error)
	stop  func() error
	// ref finds an element's ref in the line of a read that names it.
	ref *regexp.Regexp
}

type entrant struct {
	name  string
	start func(ctx context.Context, dir string) (*contender, error)
}

func (r *rig) entrants() []entrant {
	return []entrant{
		{"ahcp", r.startAHCP},
		{"Playwright", r.playwright()},
		{"Playwright, no waits", r.playwright("--timeout-settle=0", "--snapshot-mode=none")},
		{"DevTools", r.startDevTools},
		{"agent-browser", r.startAgentBrowser},
	}
}

type args = map[string]any

type toolCall struct {
	name string
	args args
}

// phrasebook gives a server's tool call for each verb.
type phrasebook func(first, second string) map[string]toolCall

// overMCP starts a server on stdio.
func overMCP(ctx context.Context, dir string, env, argv []string, calls phrasebook) (*contender, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "bench", Version: "1"}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: command(ctx, dir, env, argv...)}, nil)
	if err != nil {
		return nil, err
	}
	do := func(verb, first, second string) (string, error) {
		call := calls(first, second)[verb]
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: call.name, Arguments: call.args})
		if err != nil {
			return "", err
		}
		var text string
		for _, content := range result.Content {
			switch content := content.(type) {
			case *mcp.ImageContent:
				return string(content.Data), nil
			case *mcp.TextContent:
				text += content.Text
			}
		}
		if result.IsError {
			return "", errors.New(text)
		}
		return text, nil
	}
	tools := func() (all []*mcp.Tool, _ error) {
		for tool, err := range session.Tools(ctx, nil) {
			if err != nil {
				return nil, err
			}
			all = append(all, tool)
		}
		return all, nil
	}
	return &contender{do: do, tools: tools, stop: session.Close}, nil
}

// startAHCP runs `ahcp mcp`, which starts a host with its defaults: authentication, policy, audit and the guard are on.
func (r *rig) startAHCP(ctx context.Context, dir string) (*contender, error) {
	env := []string{
		"AGENTX_HOME=" + dir, "AHCP_HTTP=127.0.0.1:0", "AHCP_GRPC=127.0.0.1:0", "AHCP_HEADLESS=true",
		"AHCP_ONLY_ALLOWED_HOSTS=true", "AHCP_ALLOW_HOST=" + r.site.Listener.Addr().String(),
	}
	c, err := overMCP(ctx, dir, env, []string{r.ahcp, "mcp"}, func(first, second string) map[string]toolCall {
		return map[string]toolCall{
			navigate:   {"chrome_nav_open_url", args{"url": first}},
			read:       {"chrome_page_read_structure", args{}},
			readAll:    {"chrome_page_read_structure", args{"scope": "page", "max_bytes": 4 << 20}},
			click:      {"chrome_page_click", args{"ref": first}},
			check:      {"chrome_page_check", args{"ref": first, "checked": true}},
			fill:       {"chrome_page_fill", args{"ref": first, "value": second}},
			choose:     {"chrome_page_select", args{"ref": first, "value": second}},
			evaluate:   {"chrome_page_evaluate", args{"expression": first}},
			screenshot: {"chrome_page_screenshot", args{}},
		}
	})
	if err != nil {
		return nil, err
	}
	disconnect := c.stop
	c.stop = func() error {
		return errors.Join(disconnect(), command(context.Background(), dir, env, r.ahcp, "stop").Run())
	}
	c.ref = regexp.MustCompile(`(@e\d+)`)
	return c, nil
}

var bracketedRef = regexp.MustCompile(`ref=(\w+)`)

func (r *rig) playwright(flags ...string) func(context.Context, string) (*contender, error) {
	return func(ctx context.Context, dir string) (*contender, error) {
		argv := append([]string{
			"node", filepath.Join(r.modules, "@playwright/mcp/cli.js"),
			"--headless", "--isolated", "--viewport-size=1280x720", "--executable-path=" + r.peerChrome,
		}, flags...)
		c, err := overMCP(ctx, dir, nil, argv, func(first, second string) map[string]toolCall {
			return map[string]toolCall{
				navigate:   {"browser_navigate", args{"url": first}},
				read:       {"browser_snapshot", args{}},
				readAll:    {"browser_snapshot", args{}},
				click:      {"browser_click", args{"target": first}},
				check:      {"browser_click", args{"target": first}},
				fill:       {"browser_type", args{"target": first, "text": second}},
				choose:     {"browser_select_option", args{"target": first, "values": []string{second}}},
				evaluate:   {"browser_evaluate", args{"function": "() => " + first}},
				screenshot: {"browser_take_screenshot", args{"scale": "css", "type": "png"}},
			}
		})
		if err == nil {
			c.ref = bracketedRef
		}
		return c, err
	}
}

func (r *rig) startDevTools(ctx context.Context, dir string) (*contender, error) {
	argv := []string{
		"node", filepath.Join(r.modules, ".bin/chrome-devtools-mcp"),
		"--headless", "--isolated", "--viewport=1280x720", "--executablePath=" + r.peerChrome, "--no-usage-statistics", "--no-performance-crux",
	}
	c, err := overMCP(ctx, dir, nil, argv, func(first, second string) map[string]toolCall {
		return map[string]toolCall{
			navigate:   {"navigate_page", args{"pageId": 1, "url": first}},
			read:       {"take_snapshot", args{"pageId": 1}},
			readAll:    {"take_snapshot", args{"pageId": 1}},
			click:      {"click", args{"pageId": 1, "uid": first}},
			check:      {"click", args{"pageId": 1, "uid": first}},
			fill:       {"fill", args{"pageId": 1, "uid": first, "value": second}},
			choose:     {"fill", args{"pageId": 1, "uid": first, "value": second}},
			evaluate:   {"evaluate_script", args{"pageId": 1, "function": "() => " + first}},
			screenshot: {"take_screenshot", args{"pageId": 1}},
		}
	})
	if err == nil {
		c.ref = regexp.MustCompile(`uid=(\w+)`)
	}
	return c, err
}

// startAgentBrowser uses the native CLI, which is faster than its MCP mode. That mode gives only the tool list.
func (r *rig) startAgentBrowser(ctx context.Context, dir string) (*contender, error) {
	sockets, err := os.MkdirTemp("", "bench") // The path of a socket must be short.
	if err != nil {
		return nil, err
	}
	env := []string{"AGENT_BROWSER_EXECUTABLE_PATH=" + r.peerChrome, "AGENT_BROWSER_SOCKET_DIR=" + sockets, "HOME=" + dir}
	run := func(ctx context.Context, words ...string) (string, error) {
		output, err := command(ctx, dir, env, append([]string{r.agentBrowser()}, words...)...).CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("%w: %s", err, output)
		}
		return string(output), nil
	}
	picture := filepath.Join(dir, "screenshot.png")
	do := func(verb, first, second string) (string, error) {
		output, err := run(ctx, map[string][]string{
			navigate: {"open", first}, read: {"snapshot"}, readAll: {"snapshot"}, click: {"click", "@" + first}, check: {"check", "@" + first},
			fill: {"fill", "@" + first, second}, choose: {"select", "@" + first, second},
			evaluate: {"eval", first}, screenshot: {"screenshot", picture},
		}[verb]...)
		if err == nil && verb == screenshot {
			data, err := os.ReadFile(picture)
			return string(data), errors.Join(err, os.Remove(picture))
		}
		return output, err
	}
	tools := func() ([]*mcp.Tool, error) {
		server, err := overMCP(ctx, dir, env, []string{r.agentBrowser(), "mcp"}, nil)
		if err != nil {
			return nil, err
		}
		defer server.stop() //nolint:errcheck // The list is all that is wanted of it.
		return server.tools()
	}
	stop := func() error {
		_, err := run(context.Background(), "close")
		return errors.Join(err, os.RemoveAll(sockets))
	}
	return &contender{do: do, tools: tools, stop: stop, ref: bracketedRef}, nil
}

// refOf finds the ref of an element, given as role "name", in a read.
func (c *contender) refOf(outline, element string) (string, error) {
	for line := range strings.Lines(outline) {
		if found := c.ref.FindStringSubmatch(line); found != nil && strings.Contains(line, element) {
			return found[1], nil
		}
	}
	return "", fmt.Errorf("there is no %s in:\n%s", element, outline)
}

// toolListBytes is the size of what a model is sent about a tool list: names, descriptions and input schemas.
func (c *contender) toolListBytes() (float64, error) {
	tools, err := c.tools()
	if err != nil {
		return 0, err
	}
	var sent []args
	for _, tool := range tools {
		sent = append(sent, args{"name": tool.Name, "description": tool.Description, "inputSchema": tool.InputSchema})
	}
	encoded, err := json.Marshal(sent)
	return float64(len(encoded)), err
}
