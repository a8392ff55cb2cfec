"""The machines of the demo's cloud: `python -m gpuaas.server.demo.cloud_host FOLDER SERVER_URL`.

It starts an agent for each after a boot delay, ends it when told, and plays each one's metadata service.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from gpuaas.protocol.demo_cloud import BOOT_S, NOTICE_S, Slot
from gpuaas.server.launcher.lineage import signal_on_parent_death

_STOP_ALL = signal.SIGUSR1  # unlike SIGTERM, it stops an agent's workloads too
_LOOK_EVERY_S = 0.5
_RESTART_AFTER_S = 2
_LISTED_FOR_S = 3600  # after its end, as a real cloud would


class Metadata(BaseHTTPRequestHandler):
    """Under `/MACHINE/latest/`."""

    root: Path

    def do_PUT(self) -> None:
        self._answer(200, "simulated-token")

    def do_GET(self) -> None:
        asked = (
            s for s in Slot.all_in(self.root) if self.path == f"/{s.folder.name}/latest/meta-data/spot/instance-action"
        )
        slot = next(asked, None)
        if slot is None or not slot.has("noticed"):
            self._answer(404, "")
            return
        ends_at = datetime.now(UTC) + timedelta(seconds=NOTICE_S - slot.age_s("noticed"))
        self._answer(200, json.dumps({"action": "terminate", "time": f"{ends_at:%Y-%m-%dT%H:%M:%SZ}"}))

    def log_message(self, *_: object) -> None:
        """Agents ask every few seconds."""

    def _answer(self, status: int, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


class Host:
    def __init__(self, root: Path, server_url: str, metadata_url: str) -> None:
        self._root, self._server_url, self._metadata_url = root, server_url, metadata_url
        self._agents: dict[Slot, subprocess.Popen[bytes]] = {}

    def look(self) -> None:
        for slot in Slot.all_in(self._root):
            if slot.has("noticed") and slot.age_s("noticed") >= NOTICE_S:
                slot.mark("ending")
            if slot.has("ended"):
                if slot.age_s("ended") > _LISTED_FOR_S:
                    shutil.rmtree(slot.folder, ignore_errors=True)
            elif slot.has("ending"):
                self._end(slot)
            elif slot.age_s("build.json") >= BOOT_S and self._lacks_agent(slot):
                self._agents[slot] = self._boot(slot)

    def pause(self) -> None:
        """The machines stay rented, and come back at the demo's next start."""
        for agent in self._agents.values():
            agent.send_signal(_STOP_ALL)
        for agent in self._agents.values():
            agent.wait()

    def _lacks_agent(self, slot: Slot) -> bool:
        """One that has failed is started again after a pause, as a node's service would do."""
        agent = self._agents.get(slot)
        return agent is None or bool(agent.poll() and slot.age_s("console.log") >= _RESTART_AFTER_S)

    def _boot(self, slot: Slot) -> subprocess.Popen[bytes]:
        build, name = slot.build(), slot.folder.name
        argv = [sys.executable, "-P", "-m", "gpuaas.agent", f"--state-dir={slot.folder / 'disk'}", f"--name={name}"]
        argv += [f"--server={self._server_url}", *build.agent_args]
        argv += [f"--shutdown-command=touch {shlex.quote(str(slot.folder / 'ending'))}"]
        argv += [f"--spot-notices={self._metadata_url}/{name}"] if build.spot else []
        with (slot.folder / "console.log").open("ab") as console:
            os.utime(console.name)
            env, dies_with_us = {**os.environ, "GPUAAS_JOIN_TOKEN": build.join_token}, signal_on_parent_death(_STOP_ALL)
            return subprocess.Popen(argv, env=env, stdout=console, stderr=console, preexec_fn=dies_with_us)

    def _end(self, slot: Slot) -> None:
        if (agent := self._agents.get(slot)) and agent.poll() is None:
            agent.send_signal(_STOP_ALL)
            return
        self._agents.pop(slot, None)
        shutil.rmtree(slot.folder / "disk", ignore_errors=True)
        slot.mark("ended")


def main(folder: str, server_url: str) -> None:
    Metadata.root, stopping = Path(folder), threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    metadata = ThreadingHTTPServer(("127.0.0.1", 0), Metadata)
    threading.Thread(target=metadata.serve_forever, daemon=True).start()
    host = Host(Path(folder), server_url, f"http://127.0.0.1:{metadata.server_port}")
    while not stopping.is_set():
        host.look()
        time.sleep(_LOOK_EVERY_S)
    host.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
