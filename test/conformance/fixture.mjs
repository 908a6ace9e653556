// The server that the conformance scenarios describe.
//
//   fixture.mjs stdio|http older|both PREFIX
//
// The scenarios' tools and prompts are all named test_*. Behind the supervisor the server is
// named "test" and has no PREFIX. Over HTTP it prints its URL.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { NodeStreamableHTTPServerTransport, localhostHostValidation, localhostOriginValidation, toNodeHandler, toWebRequest } from '@modelcontextprotocol/node';
import {
  CLIENT_CAPABILITIES_META_KEY, MissingRequiredClientCapabilityError, ProtocolError, ResourceNotFoundError, Server,
  createMcpHandler, inputRequired, isLegacyRequest,
} from '@modelcontextprotocol/server';
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';

const [transport, eras, prefix = ''] = process.argv.slice(2);

const png = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==';
const image = { type: 'image', data: png, mimeType: 'image/png' };
const text = (text) => ({ type: 'text', text });
const says = (words) => ({ content: [text(words)] });
const embedded = (uri) => ({ type: 'resource', resource: { uri, mimeType: 'text/plain', text: 'Embedded text.' } });
const user = (...contents) => ({ messages: contents.map((content) => ({ role: 'user', content })) });

const form = (message, properties) => ({ method: 'elicitation/create', params: { message, requestedSchema: { type: 'object', properties } } });
const field = (name, type = 'string') => form(`Your ${name}?`, { [name]: { type } });
const sample = (prompt) => ({ method: 'sampling/createMessage', params: { ...user(text(prompt)), maxTokens: 100 } });
const roots = { method: 'roots/list', params: {} };
const titled = (...values) => values.map((value) => ({ const: value, title: value.toUpperCase() }));

// asks returns its requests until each has an answer.
function asks(ctx, inputRequests, { state, then = (answers) => says(`state-ok ${JSON.stringify(answers)}`) } = {}) {
  const answers = ctx.mcpReq.inputResponses ?? {};
  if (!Object.keys(inputRequests).every((key) => answers[key]?.action || answers[key]?.role || answers[key]?.roots)) {
    return inputRequired({ inputRequests, requestState: state });
  }
  if (ctx.mcpReq.requestState() !== state) throw new ProtocolError(-32602, 'the requestState is not mine');
  return then(answers);
}

async function thrice(step) {
  for (const i of [0, 1, 2]) {
    await step(i);
    await sleep(50);
  }
  return says('Done.');
}

const declared = (ctx) => ctx.mcpReq.envelope?.[CLIENT_CAPABILITIES_META_KEY] ?? {};
const logs = (_, ctx) => thrice((i) => ctx.mcpReq.log('info', `Step ${i}`));

const tools = {
  simple_text: () => says('This is a simple text response for testing.'),
  image_content: () => ({ content: [image] }),
  audio_content: () => ({ content: [{ type: 'audio', data: 'UklGRiQAAABXQVZF', mimeType: 'audio/wav' }] }),
  embedded_resource: () => ({ content: [embedded('test://embedded-resource')] }),
  multiple_content_types: () => ({ content: [text('Several kinds:'), image, embedded('test://mixed-content-resource')] }),
  error_handling: () => ({ ...says('This tool always fails.'), isError: true }),
  tool_with_logging: logs,
  logging_tool: logs,
  tool_with_progress: (_, ctx) => thrice((i) => {
    const progressToken = ctx.mcpReq._meta?.progressToken;
    return progressToken !== undefined && ctx.mcpReq.notify({ method: 'notifications/progress', params: { progressToken, progress: 50 * i, total: 100 } });
  }),
  sampling: ({ prompt }, ctx) => asks(ctx, { reply: sample(prompt) }),
  elicitation: ({ message }, ctx) => asks(ctx, { who: form(message, { username: { type: 'string' }, email: { type: 'string' } }) }),
  elicitation_sep1034_defaults: (_, ctx) => asks(ctx, {
    defaults: form('Defaults', {
      name: { type: 'string', default: 'John Doe' }, age: { type: 'integer', default: 30 }, score: { type: 'number', default: 95.5 },
      status: { type: 'string', enum: ['active', 'inactive', 'pending'], default: 'active' }, verified: { type: 'boolean', default: true },
    }),
  }),
  elicitation_sep1330_enums: (_, ctx) => asks(ctx, {
    enums: form('Choices', {
      untitledSingle: { type: 'string', enum: ['option1', 'option2', 'option3'] },
      titledSingle: { type: 'string', oneOf: titled('value1', 'value2', 'value3') },
      legacyEnum: { type: 'string', enum: ['opt1', 'opt2', 'opt3'], enumNames: ['One', 'Two', 'Three'] },
      untitledMulti: { type: 'array', items: { type: 'string', enum: ['option1', 'option2', 'option3'] } },
      titledMulti: { type: 'array', items: { anyOf: titled('value1', 'value2', 'value3') } },
    }),
  }),
  streaming_elicitation: (_, ctx) => asks(ctx, { user_name: field('name') }),
  missing_capability: (_, ctx) => {
    if (!declared(ctx).sampling) throw new MissingRequiredClientCapabilityError({ requiredCapabilities: { sampling: {} } });
    return says('Done.');
  },
  trigger_tool_change: async (_, __, server) => {
    await (stateless?.notify.toolsChanged(), server.sendToolListChanged().catch(() => {}));
    return says('Changed.');
  },
  trigger_prompt_change: async (_, __, server) => {
    await (stateless?.notify.promptsChanged(), server.sendPromptListChanged().catch(() => {}));
    return says('Changed.');
  },
  input_required_result_elicitation: (_, ctx) => asks(ctx, { user_name: field('name') }),
  input_required_result_sampling: (_, ctx) => asks(ctx, { capital_question: sample('What is the capital of France?') }),
  input_required_result_list_roots: (_, ctx) => asks(ctx, { client_roots: roots }),
  input_required_result_request_state: (_, ctx) => asks(ctx, { confirm: field('ok', 'boolean') }, { state: 'confirming' }),
  input_required_result_tampered_state: (_, ctx) => asks(ctx, { confirm: field('ok', 'boolean') }, { state: 'sealed' }),
  input_required_result_multiple_inputs: (_, ctx) =>
    asks(ctx, { user_name: field('name'), greeting: sample('Greet me'), client_roots: roots }, { state: 'several' }),
  input_required_result_multi_round: (_, ctx) => {
    const second = () => asks(ctx, { step2: field('color') }, { state: 'second' });
    return ctx.mcpReq.requestState() === 'second' ? second() : asks(ctx, { step1: field('name') }, { state: 'first', then: second });
  },
  input_required_result_capabilities: (_, ctx) => asks(ctx, declared(ctx).elicitation ? { user_name: field('name') } : { greeting: sample('Greet me') }),
};

const prompts = {
  simple_prompt: () => user(text('This is a simple prompt for testing.')),
  prompt_with_arguments: ({ arg1, arg2 }) => user(text(`Prompt with arguments: arg1='${arg1}', arg2='${arg2}'`)),
  prompt_with_embedded_resource: ({ resourceUri }) => user(embedded(resourceUri), text('Read the above.')),
  prompt_with_image: () => user(image, text('Look at the above.')),
  input_required_result_prompt: (_, ctx) => asks(ctx, { user_context: field('context') }, { then: () => user(text('With context.')) }),
};

const resources = {
  'test://static-text': { mimeType: 'text/plain', text: 'This is the content of the static text resource.' },
  'test://static-binary': { mimeType: 'image/png', blob: png },
  'test://watched-resource': { mimeType: 'text/plain', text: 'Watched.' },
};

function build() {
  const server = new Server({ name: 'fixture', version: '1' }, {
    capabilities: { tools: { listChanged: true }, prompts: { listChanged: true }, resources: { subscribe: true, listChanged: true }, logging: {}, completions: {} },
  });
  const named = (table, rest) => Object.keys(table).map((name) => ({ name: prefix + name, description: `The fixture's ${name}.`, ...rest }));
  const run = (table) => ({ params }, ctx) => {
    const handler = table[params.name.slice(prefix.length)];
    if (!handler) throw new ProtocolError(-32602, `${params.name} not found`);
    return handler(params.arguments ?? {}, ctx, server);
  };
  const handlers = {
    // It comes in two pages only behind the supervisor, since the scenarios read one.
    'tools/list': ({ params }) => {
      const all = named(tools, { inputSchema: { type: 'object' } });
      return prefix ? { tools: all } : params?.cursor ? { tools: all.slice(5) } : { tools: all.slice(0, 5), nextCursor: 'rest' };
    },
    'tools/call': run(tools),
    'prompts/list': () => ({ prompts: named(prompts) }),
    'prompts/get': run(prompts),
    'resources/list': () => ({ resources: Object.keys(resources).map((uri) => ({ uri, name: uri, description: 'A resource.' })) }),
    'resources/templates/list': () => ({ resourceTemplates: [{ uriTemplate: 'test://template/{id}/data', name: 'template' }] }),
    'resources/read': ({ params: { uri } }) => {
      const id = uri.match(/^test:\/\/template\/(.*)\/data$/)?.[1];
      if (!id && !resources[uri]) throw new ResourceNotFoundError(uri);
      return { contents: [{ uri, ...(resources[uri] ?? { mimeType: 'application/json', text: JSON.stringify({ id }) }) }] };
    },
    'resources/subscribe': () => ({}),
    'resources/unsubscribe': () => ({}),
    'completion/complete': () => ({ completion: { values: ['one'] } }),
  };
  for (const [method, handler] of Object.entries(handlers)) server.setRequestHandler(method, handler);
  return server;
}

const stateless = transport === 'http' && eras === 'both' ? createMcpHandler(build) : undefined;

if (transport === 'stdio') {
  eras === 'both' ? serveStdio(build) : await build().connect(new StdioServerTransport());
} else {
  const sessions = new Map();
  const guards = [localhostHostValidation(), localhostOriginValidation()];
  const web = createServer(async (request, response) => {
    if (!guards.every((guard) => guard(request, response))) return;
    const body = request.method === 'POST' ? JSON.parse(Buffer.concat(await request.toArray())) : undefined;
    if (stateless && !(await isLegacyRequest(await toWebRequest(request, body), body))) return toNodeHandler(stateless)(request, response, body);
    let session = sessions.get(request.headers['mcp-session-id']);
    if (!session) {
      session = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized: (id) => sessions.set(id, session) });
      await build().connect(session);
    }
    await session.handleRequest(request, response, body);
  }).listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${web.address().port}/mcp`));
}
