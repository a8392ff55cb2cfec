"""The demo's Stripe: `python -m gpuaas.server.demo.stripe STATE_FILE WEBHOOK_URL`, with the server's own settings."""

import json
import os
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

from gpuaas.server.demo.stripe import webhooks
from gpuaas.server.demo.stripe.account import Account
from gpuaas.server.demo.stripe.server import Server
from gpuaas.server.launcher.private_files import write_private

_REDELIVER_EVERY_S = 5


def main(state_file: Path, webhook_url: str) -> None:
    try:
        account = Account(json.loads(state_file.read_text()))
    except (FileNotFoundError, ValueError):
        account = Account()
    changed = threading.Event()

    def keep() -> None:
        write_private(state_file, json.dumps(account.state))
        changed.set()

    port = urlsplit(os.environ["GPUAAS_STRIPE_API_URL"]).port or 0
    server = Server(account, port, os.environ["GPUAAS_STRIPE_SECRET_KEY"], keep)
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 5}, daemon=True).start()
    while True:
        changed.wait(_REDELIVER_EVERY_S)
        changed.clear()
        for event_id in list(account.state["undelivered"]):
            if webhooks.deliver(
                account.get("event", event_id), webhook_url, os.environ["GPUAAS_STRIPE_WEBHOOK_SECRET"]
            ):
                with server.lock:
                    account.state["undelivered"].remove(event_id)
                    keep()


main(Path(sys.argv[1]), sys.argv[2])
