"""Whether each of the server's processes is doing its job."""

import http.client
import time

from gpuaas.server.launcher import roles
from gpuaas.server.launcher.data_folder import DataFolder

_TIMEOUT_S = 5
_MISSED_TICKS = 6


def web_is_healthy(host: str, port: int) -> bool:
    # http.client, because urllib would send this through any proxy named in the environment.
    connection = http.client.HTTPConnection(host, port, timeout=_TIMEOUT_S)
    try:
        connection.request("GET", "/healthz", headers={"Host": "localhost"})
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def worker_is_healthy(role: str, redis_url: str) -> bool:
    """Pings the worker on this host through the broker, which needs neither Django nor the database."""
    from celery import Celery  # slow to import, and of no use to the other checks
    from kombu.exceptions import OperationalError
    from redis import RedisError

    with Celery(broker=redis_url, fixups=[]) as app:
        try:
            return bool(app.control.ping([roles.worker_name(role)], timeout=_TIMEOUT_S))
        except (OperationalError, RedisError):
            return False


def beat_is_healthy(folder: DataFolder) -> bool:
    try:
        age_s = time.time() - roles.beat_pulse(roles.beat_schedule(folder)).stat().st_mtime
    except FileNotFoundError:
        return False
    return age_s < _MISSED_TICKS * roles.BEAT_TICK_S
