// Scripts that know nothing of onlooker, and launch a browser for themselves. No tool's own browser is installed.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { serveNote } from "./app.js";
import { temporaryHome } from "./home.js";
import { serveModel } from "./launchers/model.js";
import { assertVerdict, cases, run, watch } from "./verdicts.js";

const folder = join(import.meta.dirname, "launchers");
const node = (script, options) => (url) => ["node", join(folder, script), url, JSON.stringify(options ?? {})];
const python = (script, ...rest) => (url) => [join(import.meta.dirname, ".venv/bin/python"), join(folder, script), url, ...rest];

/** Writes ./wrapper, a browser of the script's own, which notes the arguments that it is started with. */
function writeWrapper(home) {
  const script = `#!/bin/sh\necho "$@" > ${home.path}/started\nexec "$(command -v chromium google-chrome | head -1)" "$@"\n`;
  writeFileSync(join(home.path, "wrapper"), script, { mode: 0o700 });
}

const suite = (url) => [
  "env", `NOTE_URL=${url}`, "node", join(import.meta.dirname, "node_modules/@playwright/test/cli.js"), "test",
  `--config=${folder}`, "--workers=2", "--fully-parallel", "--timeout=120000", "--output=results",
];

const launchers = {
  "Playwright, launch": node("playwright.js"),
  "Playwright, a persistent context with a window": node("playwright.js", { profile: "profile", headless: false }),
  "Playwright, the chrome channel": node("playwright.js", { channel: "chrome" }),
  "Playwright, its own executable and no environment": node("playwright.js", { executablePath: "./wrapper", env: { PATH: "/usr/bin:/bin" } }),
  "Playwright, in turn and at once": node("playwright-many.js"),
  "Playwright Test, two workers": suite,
  "Playwright for Python, launch": python("with_playwright.py"),
  "Playwright for Python, a persistent context": python("with_playwright.py", "profile"),
  "Puppeteer, by port": node("puppeteer.js"),
  "Puppeteer, by pipe, with its own executable": node("puppeteer.js", { pipe: true, executablePath: "./wrapper" }),
  "Selenium, by Selenium Manager": node("selenium.js"),
  "Selenium for Python, its own executable": python("with_selenium.py", "./wrapper"),
  "browser-use, a scripted model": python("with_browser_use.py"),
  "browser-use, connecting instead": python("with_browser_use.py", "--connect"),
};

for (const [name, command] of Object.entries(launchers)) {
  for (const { write, stores, want } of cases) {
    test(`${name}: a ${write} write is ${want.verdict}`, async () => {
      using home = temporaryHome();
      await using app = await serveNote({ stores });
      await using model = await serveModel();
      Object.assign(home.env, model.env);
      writeWrapper(home);
      await assertVerdict(home, await watch(home, app.url, ...command(app.url)), want);
      assert.equal(existsSync(join(home.path, "started")), name.includes("own executable"), "whether ./wrapper was started");
    });
  }
}

test("a script's own proxy ends as a gap that names it", async () => {
  using home = temporaryHome();
  await using app = await serveNote({ stores: true });
  const { status, stdout, output } = await watch(home, app.url, ...node("playwright.js", { proxy: { server: app.url } })(app.url));
  assert.equal(status, 3, output);
  assert.match(JSON.parse(stdout).gaps[0].reason, /--proxy-server was not used/);
});

test("Playwright still starts the Firefox that it downloaded", async () => {
  using home = temporaryHome();
  const firefox = `require(${JSON.stringify(join(import.meta.dirname, "node_modules/playwright-core"))}).firefox`;
  const path = (await run(home, "node", "-p", `${firefox}.executablePath()`)).stdout.trim();
  mkdirSync(join(path, ".."), { recursive: true });
  writeFileSync(path, `#!/bin/sh\necho "$@" > ${home.path}/started\n`, { mode: 0o700 });
  home.env.PLAYWRIGHT_SKIP_VALIDATE_HOST_REQUIREMENTS = "1";
  await run(home, "onlooker", "run", "--", "node", "-e", `${firefox}.launch()`);
  assert.match(readFileSync(join(home.path, "started"), "utf8"), /-juggler-pipe/);
});

test("Python still runs the user's own sitecustomize", async () => {
  using home = temporaryHome();
  writeFileSync(join(home.path, "sitecustomize.py"), "MARK = 'the user s'\n");
  home.env.PYTHONPATH = home.path;
  const { stdout, output } = await run(home, "onlooker", "run", "--", "python3", "-c", "import sitecustomize as s; print(s.MARK)");
  assert.equal(stdout, "the user s\n", output);
});

test("a browser that is not caught ends as a gap", async () => {
  using home = temporaryHome();
  await using app = await serveNote({ stores: true });
  writeWrapper(home);
  const flags = "--headless --no-sandbox --user-data-dir=other --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'";
  const { stdout, output } = await watch(home, app.url, "sh", "-c", `./wrapper ${flags} --dump-dom ${app.url}`);
  assert.match(JSON.parse(stdout).gaps[0].reason, process.platform === "linux" ? /observer did not see/ : /blind/, output);
});
