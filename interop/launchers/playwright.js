// Launches Playwright's browser. Any options follow the address, as JSON.
import { chromium } from "playwright-core";
import { saveNote } from "./steps.js";

const { profile, ...options } = JSON.parse(process.argv[3] ?? "{}");
const browser = await (profile ? chromium.launchPersistentContext(profile, options) : chromium.launch(options));
await saveNote(await browser.newPage(), process.argv[2]);
await browser.close();
