import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { serveNote } from "./app.js";
import { mcpServer } from "./clients.js";
import { temporaryHome } from "./home.js";
import { assertVerdict, cases, policy, run, watch } from "./verdicts.js";

const tools = ["playwright", "playwright-mcp", "playwright-cli", "puppeteer", "selenium", "agent-browser", "chrome-devtools-mcp"];

/** @param {string} tool */
const agent = (tool) => join(import.meta.dirname, "agents", `${tool}.js`);

for (const tool of tools) {
  for (const { write, stores, want } of cases) {
    test(`${tool}: a ${write} write is ${want.verdict}`, async () => {
      using home = temporaryHome();
      await using app = await serveNote({ stores });
      await assertVerdict(home, await watch(home, app.url, "node", agent(tool), app.url), want);
    });
  }
}

for (const tool of ["playwright-cli", "agent-browser"]) {
  test(`${tool}: two runs at once keep to their own browsers`, async () => {
    using home = temporaryHome();
    // Neither page is served until both are asked for, so the runs overlap.
    const asked = [Promise.withResolvers(), Promise.withResolvers()];
    const runs = asked.map(async ({ resolve }) => {
      const beforePage = () => {
        resolve(true);
        return Promise.all(asked.map(({ promise }) => promise));
      };
      await using app = await serveNote({ stores: true, beforePage });
      return await watch(home, app.url, "node", agent(tool), app.url).finally(() => resolve(false));
    });
    for (const { status, output } of await Promise.all(runs)) assert.equal(status, 0, output);
  });
}

test("the official MCP client starts, checks and finishes a session", async () => {
  using home = temporaryHome();
  await using app = await serveNote({ stores: true });
  await using onlooker = await mcpServer("onlooker", ["mcp"], home.env);

  const { data: started } = await onlooker.call("session_start", { policy, vars: { base: app.url } });
  const { data: early } = await onlooker.call("session_check");
  assert.equal(early.verdict, "inconclusive", "nothing has been seen yet");

  const work = await run({ ...home, env: { ...home.env, ONLOOKER_CDP_URL: started.cdp_url } }, "node", agent("playwright"), app.url);
  assert.equal(work.status, 0, work.output);
  const checked = await onlooker.call("session_check");
  assert.equal(checked.data.verdict, "verified", checked.text);

  const { data: finished } = await onlooker.call("session_finish", { claim: "I saved the note." });
  assert.deepEqual([finished.session, finished.verdict], [started.session, "verified"]);
  const offline = await run(home, "onlooker", "receipt", "check", finished.receipt);
  assert.equal(offline.status, 0, offline.output);
});
