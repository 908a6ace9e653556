// Drives every tool with an official client, which checks each result against the
// tool's output schema. clients_test.go runs it.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { call as send, client, connect, setup } from "./connect.mjs";

const { cwd } = setup;
const errors = [];
client.onerror = (error) => errors.push(error);
await connect();
assert.match(client.getInstructions(), /The walls/);

const { tools } = await client.listTools();
const unused = new Set(tools.map((tool) => tool.name));
assert.equal(unused.size, 11);
for (const tool of tools) {
  assert.ok(tool.description && tool.outputSchema.required.length > 0, tool.name);
  assert.equal(typeof tool.annotations.readOnlyHint, "boolean");
}

function call(name, args, options) {
  unused.delete(name);
  return send(name, args, options);
}

// Both forms of a result must hold the expected text.
async function expect(name, args, pattern, options) {
  const result = await call(name, args, options);
  assert.ok(!result.isError, result.content[0].text);
  assert.match(result.content[0].text, pattern);
  assert.match(JSON.stringify(result.structuredContent), pattern);
  return result;
}

async function until(holds) {
  for (let tries = 0; !(await holds()); tries++) {
    assert.ok(tries < 2000, `never held: ${holds}`);
    await sleep(50);
  }
}

await expect("write_file", { path: "src/a.txt", content: "one\ntwo é😀\n" }, /src\/a.txt/);
await expect("edit", { file_path: "src/a.txt", old_string: "one", new_string: "first" }, /src\/a.txt/);
await expect("read_file", { file_path: "src/a.txt", offset: 1, limit: null }, /two é😀/);
await expect("read_file", { path: "." }, /src\//);
const picture = await expect("read_file", { path: "picture.png" }, /image\/png/);
assert.match(atob(picture.content[1].data), /PNG/);
await expect("grep", { pattern: "first" }, /a.txt:1:first[^]*Secret files/);
await expect("glob", { pattern: "**/*.txt" }, /src\/a.txt/);
await expect("bash", { command: "cat src/a.txt .env" }, /first[^]*rule secret-file/);
await expect("bash", { command: "seq 100000" }, /bytes left out/);

const refused = await call("read_file", { path: ".env" });
assert.ok(refused.isError);
assert.match(refused.content[0].text, /rule secret-file/);

assert.deepEqual((await call("process_list", {})).structuredContent, { processes: [] });
const { process_id } = (await expect("process_start", { command: "cat" }, /running/)).structuredContent;
await expect("process_write", { process_id, text: "echoed\n" }, /running/);
await expect("process_output", { process_id, wait_seconds: 30 }, /echoed/);
await expect("process_list", {}, /cat/);
await expect("process_stop", { process_id }, /killed/);
assert.deepEqual([...unused], []);

let told;
await expect("bash", { command: "until [ -e told ]; do sleep 0.05; done; echo $((6*7))" }, /42/, {
  onprogress: () => (told ??= call("write_file", { path: "told", content: "" })),
});
await told;
assert.deepEqual(errors, []);

const controller = new AbortController();
const cancelled = assert.rejects(call("bash", { command: "echo $$ >new; mv new pid; sleep 1000" }, { signal: controller.signal }));
await until(() => existsSync(`${cwd}/pid`));
controller.abort();
await cancelled;
await until(async () => (await call("bash", { command: "kill -0 $(cat pid)" })).structuredContent.returncode !== 0);

await client.close();
