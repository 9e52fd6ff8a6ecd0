// A new user of Claude Code or Codex: a fresh home, a project with Playwright MCP in it, and nothing of onlooker's.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdirSync, mkdtempDisposableSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";

const modules = join(import.meta.dirname, "../node_modules");
const madeUpKey = "made-up-key";
const prompt = "Save the note Buy milk.";

/**
 * Makes the home and the project. The environment is built from nothing, so no real key or endpoint can get into it.
 * @param {string} proxy Gets whatever is not for loopback.
 */
export function newUser(proxy) {
  const folder = mkdtempDisposableSync(join(realpathSync(tmpdir()), "agent-"));
  const [home, project] = [folder.path, join(folder.path, "project")];
  const path = [join(import.meta.dirname, "../../bin"), join(modules, ".bin"), dirname(process.execPath), "/usr/bin", "/bin"];
  /** @type {Record<string, string>} */
  const env = { PATH: path.join(delimiter), HOME: home, TMPDIR: home, ONLOOKER_HOME: join(home, "onlooker"), DO_NOT_TRACK: "1" };
  for (const name of ["http_proxy", "https_proxy", "all_proxy"]) env[name] = env[name.toUpperCase()] = proxy;
  env.no_proxy = env.NO_PROXY = "127.0.0.1";
  mkdirSync(project);
  save(join(env.ONLOOKER_HOME, "config.toml"), '[proxy]\nallow_hosts = ["127.0.0.1"]\n[browser]\nheadless = true\n');
  return {
    home,
    project,
    env,
    /**
     * Runs onlooker in the project, whatever its exit status.
     * @param {string[]} args
     * @returns {Promise<{ status: unknown, stdout: string, output: string }>}
     */
    onlooker: (...args) =>
      new Promise((resolve) => {
        const child = execFile("onlooker", args, { cwd: project, env, timeout: 300_000 }, (error, stdout, stderr) =>
          resolve({ status: error ? (error.code ?? error.signal) : 0, stdout, output: stderr + stdout }),
        );
        child.stdin?.end(); // both agents read it to its end
      }),
    [Symbol.dispose]: () => folder.remove(),
  };
}

/**
 * @param {string} path
 * @param {string} text
 */
function save(path, text) {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(path, text);
}

/**
 * @typedef {ReturnType<typeof newUser>} User
 * @typedef {object} Agent
 * @property {(user: User, model: string) => void} install What the user has before onlooker: a model and a browser tool.
 * @property {(user: User) => Promise<void>} consent What only the user may do, after onlooker setup.
 * @property {string[]} command
 */

/** @type {Agent} */
export const claude = {
  install({ env, project }, model) {
    Object.assign(env, {
      ANTHROPIC_BASE_URL: model,
      ANTHROPIC_API_KEY: madeUpKey,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_AUTOUPDATER: "1",
      DISABLE_ERROR_REPORTING: "1",
      DISABLE_TELEMETRY: "1",
    });
    save(join(project, ".mcp.json"), JSON.stringify({ mcpServers: { playwright: { command: "playwright-mcp" } } }));
  },
  async consent({ home }) {
    const permissions = { allow: ["mcp__playwright", "mcp__onlooker", "Bash"] };
    save(join(home, ".claude/settings.json"), JSON.stringify({ permissions }));
  },
  // The wrapper starts this platform's binary, and needs no install script.
  command: ["node", join(modules, "@anthropic-ai/claude-code/cli-wrapper.cjs"), "--print", prompt],
};

/** @type {Agent} */
export const codex = {
  install({ env, home, project }, model) {
    env.SCRIPTED_KEY = madeUpKey;
    const settings = `model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "${model}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
`;
    save(join(home, ".codex/config.toml"), settings);
    const browserTool = `[mcp_servers.playwright]
command = "playwright-mcp"
required = true
startup_timeout_sec = 120
default_tools_approval_mode = "approve"
`;
    save(join(project, ".codex/config.toml"), browserTool);
  },
  // These are the entries that Codex writes when its user trusts the folder, and then the hook.
  async consent(user) {
    const settings = join(user.home, ".codex/config.toml");
    appendFileSync(settings, `\n[projects.${JSON.stringify(user.project)}]\ntrust_level = "trusted"\n`);
    for (const { key, currentHash } of await codexHooks(user)) {
      appendFileSync(settings, `\n[hooks.state.${JSON.stringify(key)}]\ntrusted_hash = "${currentHash}"\n`);
    }
  },
  command: ["codex", "exec", "--skip-git-repo-check", prompt],
};

/**
 * Asks Codex which hooks it finds in the project.
 * @param {User} user
 * @returns {Promise<{ key: string, currentHash: string }[]>}
 */
async function codexHooks({ env, project }) {
  const server = spawn("codex", ["app-server"], { cwd: project, env, stdio: ["pipe", "pipe", "ignore"], timeout: 120_000 });
  const ended = once(server, "exit");
  const send = (/** @type {object} */ message) => server.stdin.write(JSON.stringify(message) + "\n");
  try {
    send({ id: "hello", method: "initialize", params: { clientInfo: { name: "onlooker-interop", version: "1" } } });
    for await (const line of createInterface(server.stdout)) {
      const { id, result, error } = JSON.parse(line);
      if (error) throw new Error(`codex app-server: ${error.message}`);
      if (id === "hooks") return result.data[0].hooks;
      if (id === "hello") send({ id: "hooks", method: "hooks/list", params: { cwds: [project] } });
    }
    throw new Error("codex app-server ended before it listed the hooks");
  } finally {
    server.stdin.end();
    await ended;
  }
}
