from frontend.live.consumer import Message, PageConsumer
from frontend.live.tenant import CHANGED
from gpuaas.common import live
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor


class OperatorConsumer(PageConsumer):
    needs = Scope.OPERATOR_READ

    def admit(self, actor: Actor) -> list[str]:
        return [live.OPERATORS]

    def look(self, actor: Actor) -> list[Message]:
        """Across a whole fleet, some reading or balance differs on every tick."""
        return [CHANGED]

    async def news(self, event: Message) -> None:
        if event["topic"] != "readings":  # every node sends those all the time, so they wait for the tick
            await super().news(event)
