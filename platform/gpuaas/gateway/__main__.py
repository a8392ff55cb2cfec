"""The gateway's process."""

import asyncio
import logging
import resource
import signal
import socket

from gpuaas.agent.waiting import first_of
from gpuaas.gateway.directory import Directory
from gpuaas.gateway.http.cookies import Passes
from gpuaas.gateway.http.entrance import Entrance
from gpuaas.gateway.http.proxy import Proxy
from gpuaas.gateway.http.server import serve_http
from gpuaas.gateway.identity import Identity
from gpuaas.gateway.options import Options
from gpuaas.gateway.ssh.doorkeeper import Premises
from gpuaas.gateway.ssh.server import serve_ssh
from gpuaas.gateway.tunnels import Tunnels
from gpuaas.gateway.web_server import WebServer


async def run(options: Options) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    identity, tunnels = Identity(options.secret), Tunnels()
    web_server, proxy = WebServer(options.web_url, identity.token), Proxy(tunnels)
    directory = Directory(web_server)
    passes = Passes(identity.cookie_key, is_secure=options.gateway_url.startswith("https:"))
    premises = Premises(directory, tunnels, web_server, options.public_url)
    ssh = await serve_ssh(socket.socket(fileno=options.ssh_fd), identity.private_host_key, premises)
    http = await serve_http(
        socket.socket(fileno=options.http_fd), Entrance(options, passes, directory, web_server, proxy)
    )
    try:
        await first_of(directory.follow(), web_server.record_logins(), stop.wait())
    finally:
        ssh.close()
        await http.cleanup()
        await proxy.close()
        await web_server.close()


if __name__ == "__main__":
    logging.basicConfig(format="%(levelname)s %(name)s: %(message)s")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    asyncio.run(run(Options.given()))
