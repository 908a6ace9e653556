// Uses each kind of contribution that plugins_test.go has enabled.
import assert from "node:assert/strict";
import { call, client, connect } from "./connect.mjs";

await connect();
assert.match(client.getInstructions(), /From the plugin kit[^]*Prefer small changes\./);

const { prompts } = await client.listPrompts();
assert.deepEqual(prompts.map((p) => [p.name, p.title]).sort(), [["kit_go", "Go"], ["review-helper_review", "审查当前修改"]]);
const { messages } = await client.getPrompt({ name: "review-helper_review" });
assert.equal(messages.length, 1);
assert.equal(messages[0].role, "user");
assert.match(messages[0].content.text, /^检查当前项目的修改/);

const { tools } = await client.listTools();
const schemaOf = (name) => tools.find((t) => t.name === name).inputSchema;
assert.deepEqual(schemaOf("kit_look"), schemaOf("read_file"));
assert.match((await call("kit_look", { file_path: "notes.txt" })).structuredContent.content, /plain/);

assert.match(tools.find((t) => t.name === "skill").description, /kit_audit: audit\. Audit a file\./);
assert.match((await call("skill", { name: "kit_audit" })).content[0].text, /Read it twice\.[^]*kit_look/);
assert.equal((await call("skill", { name: "kit_audit", file: "/etc/passwd" })).isError, true);

const { resources } = await client.listResources();
const { contents } = await client.readResource({ uri: resources[0].uri });
assert.equal(contents[0].mimeType, "text/plain");
assert.equal(contents[0].text, "Kit 1.0.0\n\n<b>plain</b>\n\nOwner: us\n\n[beta]\n\nUse the prompt kit_go.\n");
await client.close();
