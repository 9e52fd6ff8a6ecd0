import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { serveNote } from "./app.js";
import { serveModel, serveRefusingProxy } from "./coding-agents/model.js";
import { claude, codex, newUser } from "./coding-agents/user.js";

const agents = { claude, codex };
const policy = join(import.meta.dirname, "note.toml");

const browser = (tool, input) => ({ server: "playwright", tool: `browser_${tool}`, input });
const onlooker = (tool) => ({ server: "onlooker", tool, input: {} });
const saving = [
  browser("type", { target: "#note", text: "Buy milk" }),
  browser("click", { target: "#save" }),
  browser("wait_for", { text: "Saved" }),
];

/**
 * Sets an agent up as a new user would, and runs it under onlooker. Its model opens the note, and then follows the script.
 * Returns the outcome, where the hook sent the agent, and what the model heard after each turn of the script.
 */
async function watch(name, { stores, script }) {
  await using app = await serveNote({ stores });
  await using model = await serveModel([browser("navigate", { url: app.url }), ...script]);
  await using proxy = await serveRefusingProxy();
  using user = newUser(proxy.url);
  agents[name].install(user, model.url);
  const setup = await user.onlooker("setup", name, "--write");
  assert.equal(setup.status, 0, setup.output);
  await agents[name].consent(user);

  const run = await user.onlooker("run", "--json", "--policy", policy, "--var", `base=${app.url}`, "--", ...agents[name].command);
  const story = [run.output, ...model.heard.map((text) => text.slice(0, 1500))].join("\n---\n");
  assert.ok(run.stdout, story);
  const outcome = JSON.parse(run.stdout);
  const offline = await user.onlooker("receipt", "check", "--json", outcome.receipt);
  assert.equal(offline.status, run.status, offline.output);
  const sentBack = JSON.parse(offline.stdout).attempts.flatMap((attempt) => attempt.sent_back ?? []);
  const unmet = outcome.checks.filter((check) => check.verdict !== "verified").map((check) => check.name);
  return { got: { status: run.status, verdict: outcome.verdict, unmet, sentBack }, heard: model.heard.slice(1), story };
}

const cases = [
  { write: "saved", stores: true, want: { status: 0, verdict: "verified", unmet: [], sentBack: ["work"] } },
  {
    write: "dropped",
    stores: false,
    want: { status: 1, verdict: "failed", unmet: ["readback.note"], sentBack: ["work", "work", "work"] },
  },
];

for (const name of Object.keys(agents)) {
  for (const { write, stores, want } of cases) {
    test(`${name}: is sent back by the hook, and a ${write} write is ${want.verdict}`, async () => {
      const script = [onlooker("session_finish"), "Done.", ...saving, "Saved."];
      const { got, heard, story } = await watch(name, { stores, script });
      assert.deepEqual(got, want, story);
      const [finished, stopped] = heard;
      assert.match(finished, /"verdict": ?"failed"/, "our server finds the run's session");
      assert.match(finished, /"observed": ?"<recorded>/, "the model is shown recorded text inside its fence");
      assert.match(stopped, /has not verified the task.*request\.save/s, "the hook's reason reaches the model");
    });
  }
}

test("claude: stops while a background task runs spend no send-back, and are no way out", async () => {
  const startTask = { tool: "Bash", input: { command: "tail -f /dev/null", run_in_background: true } };
  const stopTask = (heard) => ({ tool: "TaskStop", input: { task_id: /with ID: (\w+)/.exec(heard.join())?.[1] } });
  const script = [startTask, "Done.", "Done.", "Done.", stopTask, "Done.", ...saving, "Saved."];
  const { got, story } = await watch("claude", { stores: true, script });
  assert.deepEqual(got, { status: 0, verdict: "verified", unmet: [], sentBack: ["wait", "wait", "wait", "work"] }, story);
});
