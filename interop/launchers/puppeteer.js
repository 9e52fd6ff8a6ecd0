// Launches Puppeteer's browser. Any options follow the address, as JSON.
import puppeteer from "puppeteer";
import { saveNote } from "./steps.js";

const browser = await puppeteer.launch(JSON.parse(process.argv[3] ?? "{}"));
await saveNote(await browser.newPage(), process.argv[2]);
await browser.close();
