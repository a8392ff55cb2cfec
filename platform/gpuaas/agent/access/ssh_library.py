"""asyncssh, as both ends of the tunnel use it."""

import warnings

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # it names old algorithms that `cryptography` has deprecated; none is offered here
    import asyncssh

__all__ = ["asyncssh"]

KEEPALIVE_S = 15  # also keeps a NAT from forgetting the connection
TUNNEL_PACKET_BYTES = 128 << 10  # each packet costs Python far more than its bytes do
