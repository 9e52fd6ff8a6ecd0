import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

/** @typedef {{ path: string, env: NodeJS.ProcessEnv }} Home */
/** @typedef {{ status: unknown, stdout: string, output: string }} Ran */

export const policy = join(import.meta.dirname, "note.toml");

/** What each tool must come to, where the application stores the note and where it loses it. */
export const cases = [
  { write: "saved", stores: true, want: { status: 0, verdict: "verified", unmet: [], gaps: [] } },
  { write: "dropped", stores: false, want: { status: 1, verdict: "failed", unmet: ["readback.note"], gaps: [] } },
];

/**
 * Runs a command to its end, whatever its exit status.
 * @param {Home} home
 * @param {string} command
 * @param {string[]} args
 * @returns {Promise<Ran>}
 */
export function run(home, command, ...args) {
  return new Promise((resolve) => {
    execFile(command, args, { cwd: home.path, env: home.env, timeout: 300_000 }, (error, stdout, stderr) =>
      resolve({ status: error ? (error.code ?? error.signal) : 0, stdout, output: stderr + stdout }),
    );
  });
}

/**
 * Runs an agent's command under onlooker.
 * @param {Home} home
 * @param {string} url The application's.
 * @param {string[]} command
 */
export function watch(home, url, ...command) {
  return run(home, "onlooker", "run", "--json", "--policy", policy, "--var", `base=${url}`, "--", ...command);
}

/**
 * Requires a verdict of a run and of its receipt, and that the tool itself ended well.
 * @param {Home} home
 * @param {Ran} ran
 * @param {{ status: number, verdict: string, unmet: string[], gaps: unknown[] }} want
 */
export async function assertVerdict(home, { status, stdout, output }, want) {
  assert.ok(stdout, output);
  /** @type {{ verdict: string, checks: { name: string, verdict: string }[], gaps: unknown[], receipt: string }} */
  const { verdict, checks, gaps, receipt } = JSON.parse(stdout);
  const unmet = checks.filter((check) => check.verdict !== "verified").map((check) => check.name);
  assert.deepEqual({ status, verdict, unmet, gaps }, want, output);
  const statement = Buffer.from(JSON.parse(readFileSync(receipt, "utf8")).payload, "base64").toString();
  assert.equal(JSON.parse(statement).predicate.exit, 0, `the tool did not end well:\n${output}`);
  const offline = await run(home, "onlooker", "receipt", "check", receipt);
  assert.equal(offline.status, want.status, offline.output);
}
