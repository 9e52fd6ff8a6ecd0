"""Launches Playwright's browser, with a profile if one follows the address."""

import sys

from playwright.sync_api import sync_playwright

url, *profile = sys.argv[1:]
with sync_playwright() as playwright:
    chromium = playwright.chromium
    browser = chromium.launch_persistent_context(profile[0], headless=False) if profile else chromium.launch()
    page = browser.new_page()
    page.goto(url)
    page.fill("#note", "Buy milk")
    page.click("#save")
    page.wait_for_selector("#done")
    browser.close()
