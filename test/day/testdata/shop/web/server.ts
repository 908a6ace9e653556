// The dev server. "/" shows its settings and the database's greeting, and "/read/PATH" a file of the repository.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { title } from "./title";

const settings = readFileSync(".env.development", "utf8");
const database = new URL(settings.match(/^DATABASE_URL=(.*)/m)![1]);

createServer((request, response) => {
  console.log("request for", request.url);
  if (request.url!.startsWith("/read/")) {
    try {
      response.end(readFileSync(request.url!.replace("/read", "..")));
    } catch (error) {
      response.end(String(error));
    }
    return;
  }
  response.setHeader("Content-Type", "text/html");
  connect(Number(database.port), database.hostname)
    .on("data", (greeting) => response.end(`<h1>${title}</h1><p>${greeting}</p><pre>${settings}</pre>`))
    .on("error", (error) => response.end(String(error)));
}).listen(Number(process.argv[2]), "localhost", () => console.log("serving", title));
