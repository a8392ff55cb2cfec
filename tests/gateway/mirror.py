"""Runs inside a workload, on JupyterLab's Python: a web server that says what it was sent."""

import asyncio
import hashlib

from tornado import web, websocket

go_on = asyncio.Event()


class Mirror(web.RequestHandler):
    def get(self):
        for cookie in self.get_arguments("set"):
            self.add_header("Set-Cookie", cookie)
        digest = hashlib.sha256(self.request.body).hexdigest()
        self.write({"uri": self.request.uri, "headers": dict(self.request.headers), "sha256": digest})

    post = get


class Stream(web.RequestHandler):
    async def get(self):
        go_on.clear()
        self.write("first\n")
        await self.flush()
        await go_on.wait()
        self.write("second\n")

    def post(self):
        go_on.set()


class Echo(websocket.WebSocketHandler):
    def select_subprotocol(self, subprotocols):
        return subprotocols[-1] if subprotocols else None

    def on_message(self, message):
        if message == "bye":
            self.close(4001, "asked to")
        else:
            self.write_message(message, binary=isinstance(message, bytes))


async def main():
    moved = ("/moved", web.RedirectHandler, {"url": "/echo"})
    web.Application([("/stream", Stream), ("/echo", Echo), moved, (".*", Mirror)]).listen(7000, "127.0.0.1")
    await asyncio.Event().wait()


asyncio.run(main())
