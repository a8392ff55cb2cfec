"""Serves one page, which streams an estimate of π as it improves. It runs nothing for its visitors."""

import os
import random
import sys
import time
from contextlib import suppress
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from gpuaas.agent.access.loopback import own_address

WORKLOAD_ID = os.environ["GPUAAS_WORKLOAD_ID"]
DARTS_PER_STEP = 2000
PAGE = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>A workload's own page</title>
<link rel="icon" href="data:,">
<style>
:root {{ color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }}
main {{ max-width: 34rem; margin: 18vh auto 0; padding: 0 1.5rem }}
output {{ font-size: 1.5rem; font-variant-numeric: tabular-nums }}
</style>
<main>
<h1>A workload's own page</h1>
<p>{escape(WORKLOAD_ID)} serves this through the gateway, on a hostname of its own. On a real node the JupyterLab
template opens in the same way. The demo has no containers, so it throws darts at a circle instead, on the CPU.</p>
<output></output>
</main>
<script>new EventSource("darts").onmessage = event => document.querySelector("output").value = event.data</script>
</html>
"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        is_stream = self.path == "/darts"
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "text/html; charset=utf-8")
        self.end_headers()
        with suppress(OSError):  # the visitor has left
            self._throw_darts() if is_stream else self.wfile.write(PAGE.encode())

    def _throw_darts(self) -> None:
        hits = 0
        for thrown in range(DARTS_PER_STEP, sys.maxsize, DARTS_PER_STEP):
            hits += sum(random.random() ** 2 + random.random() ** 2 < 1 for _ in range(DARTS_PER_STEP))
            self.wfile.write(f"data: π ≈ {4 * hits / thrown:.5f} after {thrown:,} darts\n\n".encode())
            time.sleep(0.25)


if __name__ == "__main__":
    with ThreadingHTTPServer((own_address(WORKLOAD_ID), int(sys.argv[1])), Handler) as server:
        sys.stdout.write(f"Serving on port {sys.argv[1]}\n")
        server.serve_forever()
