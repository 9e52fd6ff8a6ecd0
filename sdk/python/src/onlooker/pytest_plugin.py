"""The pytest plugin. A test that is marked `onlooker` has a session of its own, and fails unless that is verified."""

import contextlib
from collections.abc import Generator, Iterator
from typing import cast

import pytest

from onlooker import OnlookerError, Options, Outcome, Session
from onlooker._options import StrPath, merged

_SESSION = pytest.StashKey[Session]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "onlooker(policy, **options): fail the test unless onlooker verifies it")
    # Of two plugins' fixtures with one name, the later wins. Loading ours now puts them after pytest-playwright's.
    has_pytest_playwright = config.pluginmanager.has_plugin("playwright")
    pages = "onlooker._pytest_playwright" if has_pytest_playwright else "onlooker._pytest_page"
    config.pluginmanager.import_plugin(pages)


def is_watched(request: pytest.FixtureRequest) -> bool:
    """Say whether a test has the marker, or asks for the session."""
    return request.node.get_closest_marker("onlooker") is not None or "onlooker_session" in request.fixturenames


@pytest.fixture
def onlooker_policy(request: pytest.FixtureRequest) -> StrPath:
    """The policy that the nearest marker names. Override this to choose one while the tests run."""
    for marker in request.node.iter_markers("onlooker"):
        policy: StrPath | None = marker.args[0] if marker.args else marker.kwargs.get("policy")
        if policy:
            return policy
    pytest.fail('this test has no policy; name one with @pytest.mark.onlooker("order.toml")', pytrace=False)


@pytest.fixture
def onlooker_options() -> Options:
    """The options that markers add to. Override this for values that come from fixtures, such as a server's address."""
    return {}


@pytest.fixture
def onlooker_session(
    request: pytest.FixtureRequest, onlooker_policy: StrPath, onlooker_options: Options
) -> Iterator[Session]:
    """The test's session, which is judged as soon as the test's body ends."""
    headed = request.config.getoption("headed", default=False)
    defaults: Options = {"headless": not headed, "labels": {"test": request.node.nodeid}}
    marked = [_options_of(marker) for marker in request.node.iter_markers("onlooker")]
    options = merged(defaults, onlooker_options, *reversed(marked))
    with contextlib.ExitStack() as stack:
        try:
            session = stack.enter_context(Session(onlooker_policy, **options))
        except OnlookerError as error:
            raise pytest.fail.Exception(f"onlooker: {error}", pytrace=False) from None
        request.node.stash[_SESSION] = session
        yield session
        del request.node.stash[_SESSION]


@pytest.fixture(autouse=True)
def _onlooker_marker(request: pytest.FixtureRequest) -> None:
    if is_watched(request):
        request.getfixturevalue("onlooker_session")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    # Judged here, the application's fixtures are still up, and a bad verdict is the test's failure. In a fixture's
    # teardown it would be an error beside a test that passed.
    try:
        result = yield
    except (Exception, pytest.fail.Exception):
        if _SESSION in item.stash:
            with contextlib.suppress(OnlookerError):  # the fixture's teardown reports it
                item.add_report_section("call", "onlooker", str(_judge(item)))
        raise
    if _SESSION in item.stash:
        outcome = _judge(item)
        if not outcome.verified:
            pytest.fail(str(outcome), pytrace=False)
    return result


def _judge(item: pytest.Item) -> Outcome:
    """Finish the test's session, and attach the verdict and the receipt to its report."""
    outcome = item.stash[_SESSION].finish()
    item.user_properties.append(("onlooker_verdict", outcome.verdict))
    if outcome.receipt:
        item.user_properties.append(("onlooker_receipt", str(outcome.receipt)))
    return outcome


def _options_of(marker: pytest.Mark) -> Options:
    return cast("Options", {name: value for name, value in marker.kwargs.items() if name != "policy"})
