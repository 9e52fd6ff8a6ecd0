// onlooker run loads this into each Node.js process of its agent. It hands a browser that is being launched
// to onlooker's stand-in, which runs any other program as it is.
"use strict";
const { ChildProcess } = require("child_process");
const fs = require("fs");

const standIn = process.env.ONLOOKER_BROWSER ?? "";
const { accessSync, existsSync } = fs;

/** Where Playwright and Puppeteer expect the Chromium that they download, and Google Chrome for a channel. */
const expectedBrowsers = [
  /\/chromium(_headless_shell)?-\d+\/chrome-[^/]+\/(chrome|chrome-headless-shell|headless_shell|.+\/MacOS\/[^/]+)$/,
  /\/chrome(-headless-shell)?\/\w+-[\d.]+\/chrome-[^/]+\/(chrome|chrome-headless-shell|.+\/MacOS\/[^/]+)$/,
  /^\/opt\/google\/chrome\/chrome$/,
  /^\/Applications\/Google Chrome\.app\/Contents\/MacOS\/Google Chrome$/,
];

/**
 * A tool gives up early if its browser is not installed, so it is shown the stand-in there.
 * @param {import("fs").PathLike} path
 */
function orStandIn(path) {
  const expected = typeof path === "string" && expectedBrowsers.some((place) => place.test(path));
  return expected && !existsSync(path) ? standIn : path;
}

/** @typedef {{ file: string, args?: string[], envPairs?: string[] }} Spawning The first of args is the program's name. */

/** @param {Spawning} options */
function divert(options) {
  const [, ...args] = options.args ?? [];
  const debugged = args.some((arg) => /^--remote-debugging-(pipe|port)/.test(arg));
  const wanted = debugged || /chromedriver[^/]*$/.test(options.file);
  if (!wanted || options.file === standIn || !existsSync(standIn)) return options;
  return {
    ...options,
    file: standIn,
    args: [standIn, `--onlooker-program=${options.file}`, ...args],
    envPairs: [...(options.envPairs ?? []), `ONLOOKER_BROWSER=${standIn}`],
  };
}

if (existsSync(standIn)) {
  // Every asynchronous way to start a process ends in this method, however it was imported.
  const child = /** @type {{ spawn(options: Spawning): unknown }} */ (/** @type {unknown} */ (ChildProcess.prototype));
  const { spawn } = child;
  child.spawn = function (options) {
    return spawn.call(this, divert(options));
  };
  fs.accessSync = (path, mode) => accessSync(orStandIn(path), mode);
  fs.existsSync = (path) => existsSync(orStandIn(path));
  require("module").syncBuiltinESMExports();
}
