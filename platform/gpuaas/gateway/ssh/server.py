import asyncio
import socket

from gpuaas.agent.access.ssh_library import KEEPALIVE_S, asyncssh
from gpuaas.gateway.ssh.connection import Connection
from gpuaas.gateway.ssh.doorkeeper import Doorkeeper, Premises

LOGIN_TIMEOUT_S = 60  # time to type a passphrase


async def serve_ssh(listener: socket.socket, private_host_key: bytes, premises: Premises) -> asyncio.Server:
    options = asyncssh.SSHServerConnectionOptions(
        config=None,
        server_factory=lambda: Doorkeeper(premises),
        server_host_keys=[asyncssh.import_private_key(private_host_key)],
        server_version="gpuaas",
        # Clients prefer ChaCha20 where it is offered, and it is several times slower here.
        encryption_algs=["aes128-gcm@openssh.com", "aes256-gcm@openssh.com"],
        kex_algs="-diffie-hellman-*,rsa*",  # their big numbers would let a stranger stall every connection
        signature_algs="-ssh-rsa",  # which is SHA-1; RSA keys sign with SHA-2
        compression_algs=None,
        gss_host=None,
        x509_trusted_certs=None,
        agent_forwarding=False,
        line_editor=False,
        encoding=None,
        login_timeout=LOGIN_TIMEOUT_S,
        keepalive_interval=KEEPALIVE_S,
        keepalive_count_max=8,
    )
    return await asyncio.get_running_loop().create_server(lambda: Connection(options), sock=listener, backlog=1024)
