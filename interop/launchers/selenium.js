// Leaves it to Selenium Manager to find the driver and the browser.
import { Builder, By, until } from "selenium-webdriver";
import { Options } from "selenium-webdriver/chrome.js";

const options = new Options();
options.addArguments("--headless=new");
const driver = await new Builder().forBrowser("chrome").setChromeOptions(options).build();
try {
  await driver.get(process.argv[2]);
  await driver.findElement(By.id("note")).sendKeys("Buy milk");
  await driver.findElement(By.id("save")).click();
  await driver.wait(until.elementLocated(By.id("done")), 30_000);
} finally {
  await driver.quit();
}
