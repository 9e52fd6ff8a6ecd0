"""A session's verdict."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NotRequired, Self, TypedDict

Verdict = Literal["verified", "failed", "inconclusive"]


class Check(TypedDict):
    """The judgement of one of the policy's checks."""

    name: str
    verdict: Verdict
    cause: NotRequired[str]
    line: int
    expected: str
    observed: str
    hint: NotRequired[str]
    evidence: list[int]


@dataclass(frozen=True)
class Outcome:
    """A session's verdict. As a string, it is the reason, what to do next, and the receipt's path."""

    session: str
    verdict: Verdict
    reason: str
    receipt: Path | None
    """None if it could not be written. `json["warnings"]` then says why."""
    checks: list[Check] = field(repr=False)
    json: dict[str, Any] = field(repr=False)
    """Everything, as `onlooker run --json` prints it."""

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Self:
        receipt = Path(value["receipt"]) if "receipt" in value else None
        return cls(value["session"], value["verdict"], value["reason"], receipt, value["checks"], value)

    @property
    def verified(self) -> bool:
        return self.verdict == "verified"

    def __bool__(self) -> bool:
        """Be false unless verified, so that `assert session.outcome` cannot pass by mistake."""
        return self.verified

    def require_verified(self) -> None:
        """Raise NotVerifiedError, with the verdict's reason, unless the session was verified."""
        if not self.verified:
            raise NotVerifiedError(self)

    def __str__(self) -> str:
        advice = dict.fromkeys(check.get("hint", "") for check in self.checks if check["verdict"] != "verified")
        hints = [hint for hint in advice if hint not in self.reason]
        lines = [f"onlooker: {self.verdict}: {self.reason}", *hints, self.receipt and f"receipt: {self.receipt}"]
        return "\n".join(_plain(line) for line in lines if line)


class NotVerifiedError(AssertionError):
    """A session was failed or inconclusive."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome)
        self.outcome = outcome


def _plain(text: str) -> str:
    # A reason may quote a page, which must not be able to steer the terminal that shows it.
    return "".join(character if character.isprintable() else " " for character in text)
