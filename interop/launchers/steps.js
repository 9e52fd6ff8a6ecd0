/**
 * Does the task, with calls that Playwright and Puppeteer share.
 * @param {Record<"goto" | "type" | "click" | "waitForSelector", (first: string, second?: any) => Promise<unknown>>} page
 * @param {string} url
 */
export async function saveNote(page, url) {
  await page.goto(url);
  await page.type("#note", "Buy milk");
  await page.click("#save");
  await page.waitForSelector("#done");
}
