"""Without pytest-playwright: a `page` in a watched test's session."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

from onlooker.pytest_plugin import is_watched

if TYPE_CHECKING:
    from playwright.sync_api import Page


@pytest.fixture
def page(request: pytest.FixtureRequest) -> Iterator["Page"]:
    """A Playwright page in the session's browser. A test that is not watched gets another plugin's, if there is one."""
    if not is_watched(request):
        yield _page_of_another_plugin(request)
        return
    from playwright.sync_api import sync_playwright  # only the tests that ask for a page need Playwright

    session = request.getfixturevalue("onlooker_session")
    with sync_playwright() as playwright:
        # The browser's own context is the one that the option storage_state signs in.
        yield playwright.chromium.connect_over_cdp(session.cdp_url).contexts[0].new_page()


def _page_of_another_plugin(request: pytest.FixtureRequest) -> Any:
    try:
        return request.getfixturevalue("page")
    except pytest.FixtureLookupError as error:
        if error.argname != "page":
            raise
    pytest.fail('this test has no page; mark it with @pytest.mark.onlooker("order.toml")', pytrace=False)
