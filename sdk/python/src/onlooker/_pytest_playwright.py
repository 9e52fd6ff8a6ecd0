"""With pytest-playwright: a watched test's contexts, and so its `context` and `page`, are in its session's browser."""

from collections.abc import Callable, Iterator
from typing import Any

import pytest
from playwright.sync_api import BrowserContext, BrowserType

from onlooker.pytest_plugin import is_watched


@pytest.fixture
def new_context(
    request: pytest.FixtureRequest,
    browser_type: BrowserType,
    browser_context_args: dict[str, Any],
    launch_browser: object,  # launches nothing by itself; named so that tests can still parametrize what it uses
) -> Iterator[Callable[..., BrowserContext]]:
    """Makes contexts in the session's browser. A test that is not watched gets pytest-playwright's own fixture."""
    if not is_watched(request):
        yield request.getfixturevalue("new_context")
        return
    if browser_type.name != "chromium":
        pytest.fail(f"onlooker watches Chromium, and this test uses {browser_type.name}", pytrace=False)
    marker = request.node.get_closest_marker("browser_context_args")
    defaults = browser_context_args | (marker.kwargs if marker else {})
    browser = browser_type.connect_over_cdp(request.getfixturevalue("onlooker_session").cdp_url)
    yield lambda **options: browser.new_context(**(defaults | options))
    browser.close()
