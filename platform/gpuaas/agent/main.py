"""The agent's entry point."""

import logging
import signal
import sys
from collections.abc import Sequence

from gpuaas.agent.errors import AgentError
from gpuaas.agent.options import parse_options


def main(argv: Sequence[str] | None = None) -> int:
    options = parse_options(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("gpuaas.agent").setLevel(logging.INFO)
    if sys.platform != "linux":
        sys.stderr.write("The agent runs only on Linux.\n")
        return 1
    # Held back until there is a handler, so that a shutdown during the slow imports still stops the ranks.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1, signal.SIGTERM, signal.SIGINT})
    from gpuaas.agent.lifetime import run

    try:
        return run(options)
    except AgentError as error:
        sys.stderr.write(f"{error}\n")
        return 1
