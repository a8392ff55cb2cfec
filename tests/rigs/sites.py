"""Visiting a workload's port without a browser. Its hostname goes in the Host header, since no resolver knows it."""

import socket
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
from websockets.sync.client import connect


class Site:
    def __init__(self, ticket_url):
        self._url = urlsplit(ticket_url)
        self.origin = f"http://{self._url.netloc}"
        self.cookie = ""

    def redeem(self):
        reply = self.request("GET", f"{self._url.path}?{self._url.query}")
        self.cookie = reply.headers.get("Set-Cookie", self.cookie).partition(";")[0]
        return reply

    @contextmanager
    def stream(self, method, path, headers=None, **options):
        headers = {"Host": self._url.netloc, "Cookie": self.cookie, **(headers or {})}
        url = f"http://127.0.0.1:{self._url.port}{path}"
        with httpx.stream(method, url, headers=headers, trust_env=False, timeout=60, **options) as reply:
            yield reply

    def request(self, method, path, headers=None, **options):
        with self.stream(method, path, headers, **options) as reply:
            reply.read()
        return reply

    def socket(self, path, origin=None, **options):
        line = socket.create_connection(("127.0.0.1", self._url.port))
        url, headers = f"ws://{self._url.netloc}{path}", {"Cookie": self.cookie}
        return connect(url, sock=line, origin=origin or self.origin, additional_headers=headers, **options)
