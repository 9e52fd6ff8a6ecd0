import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";

const quiet = {
  AGENT_BROWSER_NO_VERSION_CHECK: "1",
  ANONYMIZED_TELEMETRY: "false",
  BROWSER_USE_CLOUD_SYNC: "false",
  BROWSER_USE_DISABLE_EXTENSIONS: "1",
  BROWSER_USE_VERSION_CHECK: "false",
  CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS: "1",
  CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS: "1",
  NO_UPDATE_NOTIFIER: "1",
  SE_AVOID_STATS: "true",
  SE_OFFLINE: "true",
};

/**
 * Makes a throwaway home for onlooker and the tools, and an environment that inherits none of the user's settings.
 * The browser may reach loopback only, and no tool reports usage or looks for updates.
 */
export function temporaryHome() {
  const folder = mkdtempDisposableSync(join(tmpdir(), "interop-"));
  writeFileSync(join(folder.path, "config.toml"), '[proxy]\nallow_hosts = ["127.0.0.1"]\n[browser]\nheadless = true\n');
  const PATH = [join(import.meta.dirname, "../bin"), join(import.meta.dirname, "node_modules/.bin"), process.env.PATH].join(delimiter);
  return { ...folder, env: { ...quiet, PATH, HOME: folder.path, ONLOOKER_HOME: folder.path, CHROMEDRIVER: process.env.CHROMEDRIVER } };
}
