"""Celery's beat answers no ping, so it shows that it is alive by touching a file."""

from pathlib import Path
from typing import Any

from celery.beat import PersistentScheduler

from gpuaas.server.launcher.roles import beat_pulse


class PulsingScheduler(PersistentScheduler):
    schedule_filename: str

    def tick(self, *args: Any, **kwargs: Any) -> Any:
        beat_pulse(Path(self.schedule_filename)).touch()
        return super().tick(*args, **kwargs)
