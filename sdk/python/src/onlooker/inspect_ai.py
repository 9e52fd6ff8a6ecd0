"""For Inspect AI: give each sample a session, and score it by onlooker's verdict.

Task(dataset=samples, solver=watched(my_agent(), "order.toml"), scorer=verified())
"""

import contextlib
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any, Unpack, cast

import anyio
from inspect_ai.scorer import CORRECT, INCORRECT, NOANSWER, Score, Scorer, Target, accuracy, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, chain, solver

from onlooker import OnlookerError, Options, Outcome, Session
from onlooker._options import StrPath, merged

__all__ = ["current_session", "sample_session", "verified", "watched"]

# The sample's store holds each session's outcome by its ID, and None until it has one. So a log can be scored again.
_OUTCOMES = "onlooker:outcomes"
_current: ContextVar[Session] = ContextVar("onlooker_session")


def current_session() -> Session:
    """Return the sample's open session, from which a tool or an agent takes the browser's address."""
    session = _current.get(None)
    if session is None:
        raise OnlookerError("this sample has no open session; wrap its solver in watched()")
    return session


@contextlib.asynccontextmanager
async def sample_session(
    state: TaskState, policy: StrPath | None = None, **options: Unpack[Options]
) -> AsyncIterator[Session]:
    """Open a session in a solver, and keep its verdict for `verified`.

    The sample's `metadata["onlooker"]` may give a `policy` and options of its own, which win over these.
    """
    own = dict(state.metadata.get("onlooker", {}))
    policy = own.pop("policy", policy)
    if not policy:
        raise OnlookerError(f'sample {state.sample_id} has no policy; pass one, or set metadata["onlooker"]["policy"]')
    labels: Options = {"labels": {"model": str(state.model), "sample": state.sample_id, "epoch": state.epoch}}
    async with Session(policy, **merged(labels, options, cast("Options", own))) as session:
        _keep(state, session.id, None)
        token = _current.set(session)
        try:
            yield session
        finally:
            _current.reset(token)
            session.claim = session.claim or state.output.completion
            # A sample that runs out of time is cancelled and then scored, so it still needs its verdict.
            with anyio.CancelScope(shield=True):
                _keep(state, session.id, (await session.afinish()).json)


def _keep(state: TaskState, session_id: str, outcome: dict[str, Any] | None) -> None:
    state.store.set(_OUTCOMES, {**state.store.get(_OUTCOMES, {}), session_id: outcome})


@solver
def watched(agent: Solver | list[Solver], policy: StrPath | None = None, **options: Unpack[Options]) -> Solver:
    """Run a solver, or a list of them, inside `sample_session`."""
    steps = chain(agent)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        async with sample_session(state, policy, **options):
            return await steps(state, generate)

    return solve


@scorer(metrics=[accuracy(), stderr()])
def verified() -> Scorer:
    """Score verified as CORRECT, failed as INCORRECT, and inconclusive as NOANSWER, which counts as 0.

    A sample with several sessions is scored by its worst. One with none is inconclusive.
    """
    values = {"failed": INCORRECT, "inconclusive": NOANSWER, "verified": CORRECT}  # the worst first

    async def score(state: TaskState, target: Target) -> Score:
        kept: list[Any] = list(state.store.get(_OUTCOMES, {}).values())
        if not kept or None in kept:
            explanation = "onlooker has no verdict for this sample. Wrap its solver in watched()."
            return Score(value=NOANSWER, answer="inconclusive", explanation=explanation)
        worst = min(map(Outcome.from_json, kept), key=lambda outcome: list(values).index(outcome.verdict))
        return Score(value=values[worst.verdict], answer=worst.verdict, explanation=str(worst), metadata=worst.json)

    return score
