"""Tests that open no session: two that cannot, and one that is not watched."""

from unittest.mock import MagicMock

import pytest


@pytest.fixture(scope="session")
def browser():
    return MagicMock()


def test_unmarked(page, browser):
    assert page is browser.new_context.return_value.new_page.return_value


@pytest.mark.onlooker
def test_no_policy():
    pass


@pytest.mark.onlooker("absent.toml")
def test_bad_policy():
    pass
