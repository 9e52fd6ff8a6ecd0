// The fixtures for Playwright Test. Playwright is never imported here, so the suite's own copy is the only one loaded.
import { OnlookerError } from "./hold.js";
import { requireVerified } from "./outcome.js";
import { session } from "./session.js";

/** @import { Browser, Fixtures, TestType } from "@playwright/test" */
/** @import { PlaywrightTestArgs, PlaywrightWorkerArgs, PlaywrightWorkerOptions } from "@playwright/test" */
/** @import { Options } from "./options.js" */
/** @import { Session } from "./session.js" */

/**
 * What `test.use` and the configuration's `use` can set.
 * @typedef {object} OnlookerOptions
 * @property {string | undefined} onlookerPolicy A path, or a name in the policies folder.
 * @property {Options} onlookerOptions
 */

/**
 * @typedef {object} OnlookerFixtures
 * @property {Session} onlooker The test's session.
 * @property {Browser} onlookerBrowser The session's browser. Playwright's `browser` is the worker's, and is not watched.
 */

/** @typedef {PlaywrightWorkerArgs & PlaywrightWorkerOptions} WorkerArgs */

/** @type {Fixtures<OnlookerOptions & OnlookerFixtures, {}, PlaywrightTestArgs, WorkerArgs>} */
const fixtures = {
  onlookerPolicy: [undefined, { option: true }],
  onlookerOptions: [{}, { option: true }],

  onlooker: [
    async ({ onlookerPolicy: policy, onlookerOptions, browserName, headless }, use, testInfo) => {
      if (!policy) throw new OnlookerError('this test has no policy; name one with test.use({ onlookerPolicy: "order.toml" })');
      if (browserName !== "chromium") throw new OnlookerError(`onlooker watches Chromium, and this project uses ${browserName}`);
      const labels = { test: testInfo.titlePath.join(" › "), ...onlookerOptions.labels };
      const outcome = await session({ headless, ...onlookerOptions, policy, labels }, use);
      if (outcome.receipt) await testInfo.attach("onlooker-receipt", { path: outcome.receipt, contentType: "application/json" });
      if (testInfo.status !== "skipped") requireVerified(outcome);
    },
    // The policy bounds how long judging takes, and that time is not the test's.
    { auto: true, timeout: 0 },
  ],

  onlookerBrowser: async ({ playwright, onlooker }, use) => {
    const browser = await playwright.chromium.connectOverCDP(onlooker.cdpUrl);
    await use(browser);
    await browser.close();
  },

  // Playwright Test gives every new context the project's options, and makes `page` from this one.
  context: async ({ onlookerBrowser }, use) => {
    const context = await onlookerBrowser.newContext();
    await use(context);
    await context.close();
  },
};

/**
 * Extends a `test` so that each of its tests has a session, with `page` and `context` in that session's browser.
 * A test fails unless its session is verified, and the receipt is attached to it.
 * @template {PlaywrightTestArgs} T
 * @template {WorkerArgs} W
 * @param {TestType<T, W>} base
 * @returns {TestType<T & OnlookerOptions & OnlookerFixtures, W>}
 */
export function withOnlooker(base) {
  return base.extend(/** @type {Fixtures<OnlookerOptions & OnlookerFixtures, {}, T, W>} */ (fixtures));
}
