"""onlooker run loads this into each Python process of its agent.

It hands a browser that is being launched to onlooker's stand-in, which runs any other program as it is.
"""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import os
import subprocess
import sys
from typing import Any

STAND_IN = os.environ.get("ONLOOKER_BROWSER", "")


def _is_wanted(program: str, arguments: list[str]) -> bool:
    debugged = any(word.startswith(("--remote-debugging-pipe", "--remote-debugging-port")) for word in arguments)
    wanted = debugged or "chromedriver" in os.path.basename(program)
    return wanted and program != STAND_IN and os.path.exists(STAND_IN)


def _divert_launches() -> None:
    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def diverted(self: Any, args: Any, *rest: Any, **options: Any) -> None:
        is_plain = isinstance(args, (list, tuple)) and not (options.get("shell") or options.get("executable"))
        if is_plain and args:
            program, *arguments = map(os.fsdecode, args)
            if _is_wanted(program, arguments):
                args = [STAND_IN, "--onlooker-program=" + program, *arguments]
                if options.get("env") is not None:
                    options["env"] = {**options["env"], "ONLOOKER_BROWSER": STAND_IN}
        start(self, args, *rest, **options)

    subprocess.Popen.__init__ = diverted  # type: ignore[method-assign]


def _run_hidden_sitecustomize() -> None:
    """Python imports only the first module of this name, so the next one on its path is run from here."""
    here = os.path.dirname(os.path.abspath(__file__))
    folders = [os.path.abspath(folder) for folder in sys.path]
    later = [folder for folder in folders[folders.index(here) :] if folder != here]
    spec = importlib.machinery.PathFinder.find_spec(__name__, later)
    if spec and spec.loader:
        sys.modules[__name__] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if os.path.exists(STAND_IN):
    _divert_launches()
_run_hidden_sitecustomize()
