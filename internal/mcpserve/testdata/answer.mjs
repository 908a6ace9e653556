// Answers the questions of ask_test.go's server with an official client. It runs in test/mcp, which has the packages.
import assert from "node:assert/strict";
import { once } from "node:events";

const { era, command, variable, url, token } = JSON.parse(process.env.SETUP);
const stateless = era === "stateless";
const load = (modern, legacy) => import(stateless ? `@modelcontextprotocol/${modern}` : `@modelcontextprotocol/sdk/${legacy}.js`);
const { Client } = await load("client", "client/index");
const { StdioClientTransport } = await load("client/stdio", "client/stdio");
const { StreamableHTTPClientTransport } = await load("client", "client/streamableHttp");
const { ElicitRequestSchema } = await load("client", "types");

const client = new Client(
  { name: "test", version: "0" },
  { capabilities: { elicitation: { form: {} } }, ...(stateless && { versionNegotiation: { mode: { pin: "2026-07-28" } } }) },
);
const errors = [];
client.onerror = (error) => errors.push(error);
let noteWithdrawal;
const withdrawn = new Promise((resolve) => (noteWithdrawal = resolve));
client.setRequestHandler(stateless ? "elicitation/create" : ElicitRequestSchema, async ({ params }, extra) => {
  assert.deepEqual(params.requestedSchema.properties.answer.enum, ["once", "session", "always", "no"]);
  const word = params.message.match(/\| (\w+)/)[1];
  if (word === "decline" || word === "cancel") return { action: word };
  if (word === "briefly") {
    await client.callTool({ name: "enough", arguments: {} });
    if (!stateless && !extra.signal.aborted) await once(extra.signal, "abort");
    noteWithdrawal();
    return { action: "accept", content: { answer: "always" } };
  }
  return { action: "accept", content: { answer: word } };
});
await client.connect(
  url
    ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } })
    : new StdioClientTransport({ command, args: ["-test.run=^TestServerChild$"], env: { [variable]: "1" } }),
);

const ask = async (args) => (await client.callTool({ name: "ask", arguments: args })).content[0].text;
assert.equal(await ask({ once: 1, session: 2, always: 3, no: 4, decline: 5, cancel: 6 }), "1=once 2=session 3=always 4=no 5=no 6=no");
assert.deepEqual(await Promise.all([ask({ once: 1 }), ask({ no: 2 }), ask({})]), ["1=once", "2=no", ""]);
assert.equal(await ask({ briefly: 1 }), "1=no");
await withdrawn;
assert.equal(await ask({ once: 1 }), "1=once");
assert.deepEqual(errors, []);
await client.close();
