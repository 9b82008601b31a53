// Drives a host with the official TypeScript SDK, which checks every result against its tool's output schema,
// and has the host's OpenAPI document validated.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import process from "node:process";

const [modules, base, token, program] = process.argv.slice(2);
const require = createRequire(`${modules}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const SwaggerParser = require("@apidevtools/swagger-parser");

const headers = { authorization: `Bearer ${token}` };

async function browse(transport) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  const { tools } = await client.listTools();
  for (const tool of tools) {
    assert.match(tool.name, /^[\w-]{1,48}$/);
    assert.ok(tool.outputSchema, tool.name);
  }
  const call = (name, args) => client.callTool({ name, arguments: args });

  const opened = await call("chrome_nav_open_url", { url: "http://demo.ahcp.test/" });
  assert.equal(opened.structuredContent.output.status, 200);
  const page = await call("chrome_page_read_structure", {});
  const [, ref] = page.content[0].text.match(/link "See the teas" (@e\d+)/);
  const clicked = await call("chrome_page_click", { ref });
  assert.equal(clicked.structuredContent.output.title, "Teas");
  const picture = await call("chrome_page_screenshot", {});
  assert.equal(picture.content[1].type, "image");
  const refused = await call("chrome_nav_open_url", { url: 7 });
  assert.equal(refused.isError, true);
  assert.equal(refused.structuredContent.code, "ahcp.invalid_argument");
  await client.close();
}

await browse(new StreamableHTTPClientTransport(new URL(`${base}/mcp?tools=all`), { requestInit: { headers } }));
console.log("HTTP passed");
await browse(new StdioClientTransport({ command: program, args: ["mcp"], env: process.env }));
console.log("stdio passed");

const document = await (await fetch(`${base}/ahcp/v1/openapi.json`, { headers })).json();
const api = await SwaggerParser.validate(document, { resolve: { external: false } });
const body = api.paths["/ahcp/v1/commands/chrome.nav.open_url"].post.requestBody.content["application/json"].schema;
assert.deepEqual(body.properties.args.required, ["url"]);
console.log("OpenAPI passed");
