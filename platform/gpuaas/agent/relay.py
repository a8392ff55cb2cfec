"""Moves a rank's output from its spool into the journal."""

from gpuaas.agent import clock
from gpuaas.agent.journal import Journal, RankRecord
from gpuaas.agent.shim.spool import Spool
from gpuaas.agent.throughput import ThroughputReader
from gpuaas.protocol.node import MAX_OUTPUT_BYTES, Output

# Reports go out in order, so this is how much of one rank's output can stand before another's `Exited`.
BACKLOG_BYTES = 256 << 10
_NOTICE_BYTES = 128


class Relay:
    def __init__(self, rank: RankRecord, spool: Spool, journal: Journal) -> None:
        self.throughput = ThroughputReader(rank.rank_id)
        self._rank_id = rank.rank_id
        self._spool = spool
        self._journal = journal
        self._position = rank.spool_position
        self._reported_bytes = rank.reported_bytes

    def has_room(self) -> bool:
        return self._journal.backlog_bytes(self._rank_id) < BACKLOG_BYTES

    def forward(self) -> bool:
        """Reports one piece, if there is one."""
        start, data = self._spool.read(self._position, MAX_OUTPUT_BYTES - _NOTICE_BYTES)
        if not data:
            return False
        dropped_bytes = start - self._position
        self._position = start + len(data)
        if dropped_bytes:
            notice = f"\n[gpuaas dropped {dropped_bytes:,} bytes of output that it could not deliver in time]\n"
            data = notice.encode() + data
        output = Output(rank_id=self._rank_id, offset=self._reported_bytes, data=data)
        self._journal.report_output(output, spool_position=self._position)
        self._reported_bytes += len(data)
        self.throughput.feed(data, clock.uptime_ms())
        return True
