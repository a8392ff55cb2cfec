"""Watches EC2's metadata service for word that this spot machine is, or may soon be, taken back."""

import asyncio
import json
import logging
from collections.abc import Callable
from datetime import datetime, timezone
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from gpuaas.agent.waiting import in_thread
from gpuaas.protocol.node import SpotNotice

logger = logging.getLogger(__name__)

POLL_INTERVAL_S = 5
LONGEST_NOTICE_MS = 120_000
_TIMEOUT_S = 2
_TOKEN_LIFE_S = 60


async def watch_for_notices(url: str, take: Callable[[SpotNotice], None]) -> None:
    """Runs for ever, and passes on each kind of notice once."""
    taken: set[bool] = set()
    last_problem = ""
    while True:
        try:
            notice, problem = await in_thread(read_notice, url), ""
        except (OSError, HTTPException, ValueError) as error:
            notice, problem = None, str(error)
        if problem and problem != last_problem:
            logger.warning("Cannot read spot notices from %s: %s. Trying again.", url, problem)
        last_problem = problem
        if notice and (is_advice := notice.within_ms is None) not in taken:
            taken.add(is_advice)
            logger.warning("The cloud %s take this machine back soon.", "may" if is_advice else "will")
            take(notice)
        await asyncio.sleep(POLL_INTERVAL_S)


def read_notice(url: str) -> SpotNotice | None:
    lifetime = {"X-aws-ec2-metadata-token-ttl-seconds": str(_TOKEN_LIFE_S)}
    token, _ = _call(Request(f"{url}/latest/api/token", headers=lifetime, method="PUT"))

    def pending(path: str) -> tuple[str, str] | None:
        try:
            return _call(Request(f"{url}/latest/meta-data/{path}", headers={"X-aws-ec2-metadata-token": token}))
        except HTTPError as error:
            if error.code == 404:
                return None
            raise

    if action := pending("spot/instance-action"):
        return SpotNotice(within_ms=_time_left_ms(*action))
    return SpotNotice(within_ms=None) if pending("events/recommendations/rebalance") else None


def _call(request: Request) -> tuple[str, str]:
    """The reply's body and date. No proxy can reach a machine's own metadata."""
    with build_opener(ProxyHandler({})).open(request, timeout=_TIMEOUT_S) as response:
        return response.read(4096).decode(), response.headers.get("Date", "")


def _time_left_ms(action: str, date: str) -> int:
    """By the service's clock if it tells it, since the node's may be wrong. An unreadable notice is still one."""
    try:
        ends_at = datetime.fromisoformat(json.loads(action)["time"].replace("Z", "+00:00"))
        left = ends_at - (parsedate_to_datetime(date) if date else datetime.now(timezone.utc))  # noqa: UP017 (3.10)
    except (ValueError, KeyError, TypeError, AttributeError):
        return LONGEST_NOTICE_MS - POLL_INTERVAL_S * 1000
    return min(max(0, int(left.total_seconds() * 1000)), LONGEST_NOTICE_MS)
