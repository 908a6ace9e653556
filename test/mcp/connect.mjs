// An official client of the era, on the transport, that clients_test.go describes in SETUP.
export const setup = JSON.parse(process.env.SETUP);
export const stateless = setup.era === "stateless";
const load = (modern, legacy) => import(stateless ? `@modelcontextprotocol/${modern}` : `@modelcontextprotocol/sdk/client/${legacy}.js`);
const { Client } = await load("client", "index");
const { StdioClientTransport } = await load("client/stdio", "stdio");
const { StreamableHTTPClientTransport } = await load("client", "streamableHttp");

export const client = new Client({ name: "test", version: "0" }, stateless ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {});

export function connect() {
  const { command, flags, cwd, home, url, token } = setup;
  return client.connect(
    url
      ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } })
      : new StdioClientTransport({ command, args: ["serve", ...flags], cwd, env: { HOME: home, PATH: "/usr/bin:/bin" } }),
  );
}

export function call(name, args, options) {
  const params = { name, arguments: args };
  return stateless ? client.callTool(params, options) : client.callTool(params, undefined, options);
}
