import json
import os

import pytest
from note import save

APPS = json.loads(os.environ["APPS"])
watched = pytest.mark.onlooker(os.environ["POLICY"])


@pytest.fixture
def onlooker_options(app):
    return {"vars": {"base": APPS[app]}}


@watched
@pytest.mark.parametrize("app", ["stored", "lost"])
def test_save(page, app):
    save(page, APPS[app])


@watched
@pytest.mark.parametrize("app", ["idle"])
def test_nothing(app):
    pass


def test_unmarked(request):
    assert "onlooker_session" not in request.fixturenames
