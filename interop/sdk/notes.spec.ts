import { test as base, expect } from "@playwright/test";
import { withOnlooker } from "onlooker/playwright";

const apps: Record<string, string> = JSON.parse(process.env.APPS!);
const test = withOnlooker(base);

test.describe.configure({ mode: "parallel", timeout: 120_000 });
test.use({
  onlookerPolicy: process.env.POLICY,
  onlookerOptions: ({ baseURL }, use) => use({ vars: { base: baseURL! } }),
  locale: "de-CH",
});

for (const name of ["stored", "lost"]) {
  test.describe(() => {
    test.use({ baseURL: apps[name] });
    test(name, async ({ page }) => {
      await page.goto("/");
      await page.fill("#note", "Buy milk");
      await page.click("#save");
      await expect(page.locator("#done")).toHaveText("Saved", { timeout: 60_000 });
      expect(await page.evaluate(() => navigator.language)).toBe("de-CH");
    });
  });
}

test.describe(() => {
  test.use({ baseURL: apps.idle });
  test("idle", () => {});
});
