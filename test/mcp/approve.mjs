// Answers the server's questions through an official client. clients_test.go runs it.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { call, client, connect, setup, stateless } from "./connect.mjs";

const asked = [];
const answers = [];
const { ElicitRequestSchema } = await import("@modelcontextprotocol/sdk/types.js");
client.registerCapabilities({ elicitation: { form: {} } });
client.setRequestHandler(stateless ? "elicitation/create" : ElicitRequestSchema, ({ params }) => {
  asked.push(params.message);
  const answer = answers.shift();
  return answer === "cancel" ? { action: "cancel" } : { action: "accept", content: { answer } };
});
await connect();

// The person gives these answers, and must be asked exactly that often.
async function text(name, args, ...given) {
  asked.length = 0;
  answers.push(...given);
  const result = await call(name, args);
  assert.equal(asked.length, given.length, result.content[0].text);
  return result.content[0].text;
}

assert.match(await text("bash", { command: "touch cancelled" }, "cancel"), /not run/);
assert.ok(!existsSync(`${setup.cwd}/cancelled`));
assert.match(await text("bash", { command: "mkdir made" }, "session"), /exit code 0/);
assert.match(asked[0], /mkdir made[^]*rule tools.bash/);
assert.match(await text("bash", { command: "mkdir more" }), /exit code 0/);

assert.match(await text("read_file", { path: ".env" }, "once"), /made-up/);
assert.match(asked[0], /work\/.env[^]*rule secret-file/);
assert.doesNotMatch(await text("read_file", { path: ".env" }, "no"), /made-up/);

// The command runs once for each call, and the wall's question comes with its result.
const command = "echo ran >> runs; cat ../elsewhere/private.txt";
assert.match(await text("bash", { command }, "once", "once"), /rule outside[^]*now allowed/);
assert.match(await text("bash", { command }), /made-up/);
assert.match(await text("bash", { command: "wc -l runs" }), /^2 runs/);

await client.close();
