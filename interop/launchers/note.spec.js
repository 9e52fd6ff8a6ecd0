// A Playwright Test suite. Each of its two workers launches a browser.
import { expect, test } from "@playwright/test";
import { saveNote } from "./steps.js";

const url = String(process.env.NOTE_URL);

test("the note starts empty", async ({ page }) => {
  await page.goto(url);
  await expect(page.getByLabel("Note")).toBeEmpty();
});

test("the note is saved", ({ page }) => saveNote(page, url));
