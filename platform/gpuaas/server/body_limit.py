"""Django spools a whole request to disk before it looks at its size, so the limit has to come first."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from django.conf import settings

from gpuaas.common.problems import problem
from gpuaas.protocol.checkpoints import PART_BYTES
from provisioning.checkpoints.views import PART_PATTERN

Application = Callable[[Any, Any, Any], Awaitable[None]]


def limit_body(application: Application) -> Application:
    async def limited(scope: Any, receive: Any, send: Any) -> None:
        size = 0
        limit = PART_BYTES if re.match(PART_PATTERN, scope["path"][1:]) else settings.MAX_BODY_BYTES

        async def counting() -> Any:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size <= limit:
                return message
            detail = f"The body is larger than {limit} bytes."
            refusal = problem(413, "too_large", detail, {"body": detail})
            headers = [(b"content-type", refusal["Content-Type"].encode())]
            await send({"type": "http.response.start", "status": refusal.status_code, "headers": headers})
            await send({"type": "http.response.body", "body": refusal.content})
            return {"type": "http.disconnect"}

        await application(scope, counting, send)

    return limited
