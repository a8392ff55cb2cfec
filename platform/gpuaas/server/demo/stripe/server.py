"""Serves the API and the checkout page, on loopback only."""

import json
import secrets
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

from gpuaas.server.demo.stripe import api, checkout, page
from gpuaas.server.demo.stripe.account import Account
from gpuaas.server.demo.stripe.cards import BEHAVIOUR, Card
from gpuaas.server.demo.stripe.errors import ApiError


class Server(ThreadingHTTPServer):
    """Whoever touches `account` holds `lock`. `on_change` runs under it, before the reply is sent."""

    def __init__(self, account: Account, port: int, key: str, on_change: Callable[[], None] | None = None) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.account, self.key, self.on_change = account, key, on_change
        self.lock = threading.RLock()
        account.url = f"http://127.0.0.1:{self.server_port}"

    def answer(self, line: str, form: str, idempotency_key: str | None) -> api.Reply | None:
        """None would hang up without a reply."""
        with self.lock:
            reply = api.answer(self.account, line, form, idempotency_key)
            if self.on_change and line.startswith("POST"):
                self.on_change()
            return reply

    def submit(self, session_id: str, card: str | None) -> tuple[int, str]:
        """The page to show or, with 303, the address to go on to."""
        with self.lock:
            checkout.expire_old(self.account)
            session = next(iter(self.account.all("checkout.session", id=session_id, status="open")), None)
            if session is None:
                return 404, page.over()
            if card not in BEHAVIOUR:
                return 200, page.form(session)
            try:
                checkout.complete(self.account, session, Card(card))
            except ApiError as decline:
                return 200, page.form(session, str(decline))
            finally:
                if self.on_change:
                    self.on_change()
            return 303, session["success_url"]


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        self._serve(urlsplit(self.path).query)

    def do_POST(self) -> None:
        self._serve(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())

    def log_message(self, *_: Any) -> None:
        """A page's address lets anyone complete it, so none is logged."""

    def _serve(self, form: str) -> None:
        path = urlsplit(self.path).path
        if path.startswith("/checkout/"):
            card = parse_qs(form).get("card", [""])[0] if self.command == "POST" else None
            status, text = self.server.submit(path.removeprefix("/checkout/"), card)
            self._send(status, text, "text/html; charset=utf-8")
        elif not secrets.compare_digest(self.headers.get("Authorization", "").encode(), self._expected):
            self._send(401, json.dumps(ApiError(401, "Invalid API Key provided").body), "application/json")
        elif reply := self.server.answer(f"{self.command} {path}", form, self.headers.get("Idempotency-Key")):
            self._send(reply[0], json.dumps(reply[1]), "application/json")

    @property
    def _expected(self) -> bytes:
        return f"Bearer {self.server.key}".encode()

    def _send(self, status: int, text: str, media_type: str) -> None:
        body = text.encode()
        self.send_response(status)
        if status == 303:
            self.send_header("Location", text)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)
