"""An agent of browser-use. Its model is the one at OPENAI_BASE_URL. With --connect it launches no browser."""

import os
import sys

from browser_use import Agent, Browser, ChatOpenAI

agent = Agent(
    f"Save the note Buy milk at {sys.argv[1]}",
    llm=ChatOpenAI(model="scripted"),
    browser=Browser(cdp_url=os.environ["ONLOOKER_CDP_URL"]) if "--connect" in sys.argv else Browser(headless=True),
    use_judge=False,
)
sys.exit(0 if agent.run_sync(max_steps=6).is_successful() else 1)
