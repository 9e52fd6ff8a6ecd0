"""A session's options, and the flags that they stand for."""

import os
from collections.abc import Mapping, Sequence
from typing import TypedDict

StrPath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """How a session is opened. All but `binary` and `args` are flags of `onlooker run`."""

    vars: Mapping[str, str | int]
    """The policy's variables."""
    labels: Mapping[str, str | int]
    """Labels for the receipt, such as the model's name."""
    accept: Sequence[str]
    """Weaknesses to accept, such as "no-readback"."""
    receipt: StrPath
    """Where to write the receipt. onlooker's home keeps a copy."""
    storage_state: StrPath
    """A Playwright storage state that signs the browser in."""
    fault: str
    """Makes one write go wrong, as in "lose-write"."""
    headless: bool
    """No window, which is the default where there is no display."""
    changes: bool
    """Reads the application before and after, and shows what changed."""
    allow_commands: bool
    """Lets the policy's readbacks run their commands."""
    binary: StrPath
    """The onlooker to run. By default ONLOOKER_BIN, or else the one on PATH."""
    args: Sequence[str]
    """More flags for `onlooker hold`."""


def merged(*layers: Options) -> Options:
    """Lay options over each other. Variables and labels are merged by name, and the rest are replaced."""
    result: Options = {}
    for layer in layers:
        variables = {**result.get("vars", {}), **layer.get("vars", {})}
        labels = {**result.get("labels", {}), **layer.get("labels", {})}
        result = {**result, **layer, "vars": variables, "labels": labels}
    return result


def hold_command(policy: StrPath, options: Options) -> list[str]:
    """Spell out the command that holds a session open."""
    for name in options:
        if name not in Options.__annotations__:
            raise TypeError(f"an onlooker session has no option {name!r}")
    binary = options.get("binary") or os.environ.get("ONLOOKER_BIN") or "onlooker"
    paths = {"policy": policy, "receipt": options.get("receipt"), "storage-state": options.get("storage_state")}
    plain = {name: options.get(name) for name in ("fault", "headless", "changes", "allow_commands")}
    accept = options.get("accept", ())
    return [
        os.fspath(binary),
        "hold",
        *(f"--{flag}={os.fspath(path)}" for flag, path in paths.items() if path),
        *(f"--{name.replace('_', '-')}={value}" for name, value in plain.items() if value),
        *_assignments("var", options.get("vars", {})),
        *_assignments("label", options.get("labels", {})),
        *(f"--accept={weakness}" for weakness in ([accept] if isinstance(accept, str) else accept)),
        *options.get("args", ()),
    ]


def _assignments(flag: str, values: Mapping[str, object]) -> list[str]:
    # None is left out, so that the policy reports its variable as not set.
    return [f"--{flag}={name}={value}" for name, value in values.items() if value is not None]
