// Launches in turn and at once. Only a browser with the same profile may know what an earlier one stored.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import { saveNote } from "./steps.js";

/** @param {string} profile Empty for a temporary one. */
async function countVisit(profile) {
  const context = await chromium.launchPersistentContext(profile);
  assert.equal(context.pages().length, 1);
  const [page] = context.pages();
  await page.goto(process.argv[2]);
  const visits = await page.evaluate(() => (localStorage.visits = Number(localStorage.visits ?? 0) + 1));
  await context.close();
  return visits;
}

assert.deepEqual(await Promise.all([countVisit("kept"), countVisit("")]), [1, 1]);
assert.deepEqual([await countVisit("kept"), await countVisit("")], [2, 1]);

const [working, idle] = await Promise.all([chromium.launch(), chromium.launch()]);
await idle.close();
await saveNote(await working.newPage(), process.argv[2]);
process.exit(); // Playwright kills the browser that is still open
