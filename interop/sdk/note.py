"""Saves the note, through either of Playwright's APIs."""

from playwright.async_api import async_playwright


def save(page, url):
    page.goto(url)
    page.fill("#note", "Buy milk")
    page.click("#save")
    page.wait_for_selector("#done")


async def save_async(cdp_url, url):
    async with async_playwright() as playwright:
        page = await (await playwright.chromium.connect_over_cdp(cdp_url)).new_page()
        await page.goto(url)
        await page.fill("#note", "Buy milk")
        await page.click("#save")
        await page.wait_for_selector("#done")
