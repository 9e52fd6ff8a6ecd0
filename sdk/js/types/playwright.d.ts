/**
 * Extends a `test` so that each of its tests has a session, with `page` and `context` in that session's browser.
 * A test fails unless its session is verified, and the receipt is attached to it.
 * @template {PlaywrightTestArgs} T
 * @template {WorkerArgs} W
 * @param {TestType<T, W>} base
 * @returns {TestType<T & OnlookerOptions & OnlookerFixtures, W>}
 */
export function withOnlooker<T extends PlaywrightTestArgs, W extends WorkerArgs>(base: TestType<T, W>): TestType<T & OnlookerOptions & OnlookerFixtures, W>;
/**
 * What `test.use` and the configuration's `use` can set.
 */
export type OnlookerOptions = {
    /**
     * A path, or a name in the policies folder.
     */
    onlookerPolicy: string | undefined;
    onlookerOptions: Options;
};
export type OnlookerFixtures = {
    /**
     * The test's session.
     */
    onlooker: Session;
    /**
     * The session's browser. Playwright's `browser` is the worker's, and is not watched.
     */
    onlookerBrowser: Browser;
};
export type WorkerArgs = PlaywrightWorkerArgs & PlaywrightWorkerOptions;
import type { PlaywrightTestArgs } from "@playwright/test";
import type { TestType } from "@playwright/test";
import type { Options } from "./options.js";
import type { Session } from "./session.js";
import type { Browser } from "@playwright/test";
import type { PlaywrightWorkerArgs } from "@playwright/test";
import type { PlaywrightWorkerOptions } from "@playwright/test";
