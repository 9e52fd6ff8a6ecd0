"""Names its own driver, and the browser that follows the address."""

import os
import sys

from selenium import webdriver
from selenium.webdriver.common.by import By

options = webdriver.ChromeOptions()
options.add_argument("--headless=new")
options.binary_location = sys.argv[2]
with webdriver.Chrome(options, webdriver.ChromeService(os.environ["CHROMEDRIVER"])) as driver:
    driver.implicitly_wait(30)
    driver.get(sys.argv[1])
    driver.find_element(By.ID, "note").send_keys("Buy milk")
    driver.find_element(By.ID, "save").click()
    driver.find_element(By.ID, "done")
