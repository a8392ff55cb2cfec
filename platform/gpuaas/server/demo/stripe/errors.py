from typing import Any


class ApiError(Exception):
    def __init__(self, status: int, message: str, kind: str = "invalid_request_error", **about: Any) -> None:
        super().__init__(message)
        self.status = status
        self.body = {"error": {"type": kind, "message": message, **about}}
