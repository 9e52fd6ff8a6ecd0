"""A thin client of the onlooker binary, which does all the watching and judging.

with onlooker.Session("order.toml") as session:  # or: async with
    run_my_agent(session.cdp_url)
session.outcome.require_verified()
"""

from onlooker._hold import OnlookerError
from onlooker._options import Options
from onlooker._outcome import Check, NotVerifiedError, Outcome, Verdict
from onlooker._session import Session

__all__ = ["Check", "NotVerifiedError", "OnlookerError", "Options", "Outcome", "Session", "Verdict"]
