"""The agent from its start to its exit."""

import asyncio
import fcntl
import logging
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from gpuaas.agent.access.doors import doors_for
from gpuaas.agent.access.tunnel import Tunnel
from gpuaas.agent.admission import Admission
from gpuaas.agent.checkpoints.remote import Remote
from gpuaas.agent.devices.sampler import Sampler
from gpuaas.agent.devices.simulated.devices import SimulatedDevices
from gpuaas.agent.devices.source import Devices
from gpuaas.agent.errors import AgentError
from gpuaas.agent.joining import CREDENTIAL_FILE, saved_credential
from gpuaas.agent.journal import Journal
from gpuaas.agent.link import Link
from gpuaas.agent.node import Node
from gpuaas.agent.options import Options
from gpuaas.agent.power import CONTACT_FILE, Contact, power_off
from gpuaas.agent.process.runtime import ProcessRuntime
from gpuaas.agent.runtime import Runtime
from gpuaas.agent.spot import watch_for_notices
from gpuaas.agent.steward import Steward
from gpuaas.agent.waiting import first_of, in_thread
from gpuaas.protocol.node import Inventory

logger = logging.getLogger(__name__)

SHUTDOWN_GRACE_MS = 2000
SHUTDOWN_TIMEOUT_S = 6
DELIVERY_TIMEOUT_S = 3
RECONNECT_TIMEOUT_S = 0.5  # at shutdown; reports that miss it are sent at the next start
UPKEEP_INTERVAL_S = 60


def run(options: Options) -> int:
    try:
        options.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        (options.state_dir / "lock").touch()
    except OSError as error:
        raise AgentError(
            f"Cannot write to {options.state_dir}: {error.strerror}. Choose another --state-dir."
        ) from None
    return asyncio.run(Agent(options).run())


class Agent:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._devices = _make_devices(options)
        self._admission = Admission(options, self._devices)
        self._leave = asyncio.Event()
        self._shut_down = asyncio.Event()
        self._forsaken = False

    async def run(self) -> int:
        options, admission = self._options, self._admission
        handlers = {signal.SIGTERM: self._leave, signal.SIGINT: self._leave, signal.SIGUSR1: self._shut_down}
        for number, event in handlers.items():
            asyncio.get_running_loop().add_signal_handler(number, event.set)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, handlers)
        if options.check:
            return 0 if await first_of(admission.check(), self._leave.wait()) and admission.passed() else 1
        if options.join_only and saved_credential(options.state_dir):
            logger.info("This node has already joined.")
            return 0
        with _sole_agent(options.state_dir):
            contact = Contact(options.state_dir)
            # A node that has joined may have ranks to stop, so it does not leave early on a shutdown.
            interruptions: list[Awaitable[object]] = [self._leave.wait()]
            if not saved_credential(options.state_dir):
                interruptions += [self._shut_down.wait(), self._await_silence(contact, lambda: False)]
            await first_of(admission.seek(), *interruptions)
            if admission.granted and not options.join_only:
                await self._serve(*admission.granted, contact)
            if self._forsaken and options.shutdown_command:
                await power_off(options.shutdown_command)
        return 1 if options.join_only and not admission.granted else 0

    async def _serve(self, credential: str, inventory: Inventory, contact: Contact) -> None:
        state_dir = self._options.state_dir
        journal = Journal(state_dir / "journal.sqlite3")
        remote_for = partial(Remote, self._options.server, credential)
        node = Node(state_dir, journal, self._make_runtime(), self._devices, remote_for)
        steward = Steward(node, self._devices, inventory, self._admission.survey)
        tunnel = Tunnel(credential, node, doors_for(self._options, node.runtime))
        link = Link(self._options.server, credential, inventory, node, journal, Sampler(self._devices), contact, tunnel)
        node.adopt_ranks()
        try:
            await first_of(
                link.keep_up(),
                tunnel.keep_up(),
                steward.keep_up(link.update_inventory),
                self._keep_house(node, steward),
                self._shut_down_when_told(node, link, journal),
                self._await_silence(contact, lambda: link.connected),
                self._pass_on_notices(node),
                self._leave.wait(),
                node.failed(),
            )
            if link.removed.is_set():
                await first_of(self._clear_out(node), self._leave.wait(), node.failed())
            elif self._forsaken:
                stopping = node.stop_all(SHUTDOWN_GRACE_MS, "The node lost the server, and turned itself off.")
                await first_of(stopping, timeout_s=SHUTDOWN_TIMEOUT_S)
        finally:
            await node.let_go()
            journal.close()

    def _make_runtime(self) -> Runtime:
        if self._options.runtime == "process":
            return ProcessRuntime(self._options.state_dir)
        from gpuaas.agent.container.runtime import ContainerRuntime

        return ContainerRuntime(self._options)

    async def _keep_house(self, node: Node, steward: Steward) -> None:
        while True:
            try:
                await in_thread(node.runtime.tidy)
            except (AgentError, OSError) as error:
                logger.warning("Could not tidy up: %s", error)
            node.stirred.set()
            await asyncio.sleep(UPKEEP_INTERVAL_S)
            if not self._admission.passed():  # at boot the driver or the engine may simply be late
                await steward.survey_again()

    async def _await_silence(self, contact: Contact, connected: Callable[[], bool]) -> None:
        limit_s = self._options.shutdown_after_s
        await (contact.lost_for(limit_s, connected) if limit_s else asyncio.Event().wait())
        self._forsaken = True

    async def _pass_on_notices(self, node: Node) -> None:
        url = self._options.spot_notices
        await (watch_for_notices(url, node.take_notice) if url else asyncio.Event().wait())

    async def _shut_down_when_told(self, node: Node, link: Link, journal: Journal) -> None:
        await self._shut_down.wait()
        await first_of(node.stop_all(SHUTDOWN_GRACE_MS, "The node was shut down."), timeout_s=SHUTDOWN_TIMEOUT_S)

        async def delivered() -> None:
            while journal.oldest_seq() is not None:
                await journal.changed()

        if not await first_of(delivered(), timeout_s=RECONNECT_TIMEOUT_S) and link.connected:
            await first_of(delivered(), timeout_s=DELIVERY_TIMEOUT_S)

    async def _clear_out(self, node: Node) -> None:
        """The credential goes last, so that a node that crashes half way is told again."""
        await node.stop_all(0, "The node was removed.")
        await node.erase_all()
        state_dir = self._options.state_dir
        for path in [*state_dir.glob("journal.sqlite3*"), state_dir / CONTACT_FILE, state_dir / CREDENTIAL_FILE]:
            path.unlink(missing_ok=True)
        self._forsaken = True
        logger.info("The operator removed this node. Its workloads and their files are gone.")


def _make_devices(options: Options) -> Devices:
    if options.simulate:
        return SimulatedDevices(options.simulate, options.state_dir)
    from gpuaas.agent.devices.nvml.devices import NvmlDevices

    return NvmlDevices()


@contextmanager
def _sole_agent(state_dir: Path) -> Iterator[None]:
    with (state_dir / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AgentError(f"Another agent is using {state_dir}. Stop it, or choose another --state-dir.") from None
        yield
