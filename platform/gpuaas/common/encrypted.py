"""A column that holds JSON, encrypted with the install's key."""

import json
from functools import cache
from typing import Any

from cryptography.fernet import Fernet
from django.conf import settings
from django.db import models


@cache
def _cipher() -> Fernet:
    return Fernet(settings.ENCRYPTION_KEY)


class EncryptedJSONField(models.Field[Any, Any]):
    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str:
        return _cipher().encrypt(json.dumps(value).encode()).decode()

    def from_db_value(self, value: str, *_: Any) -> Any:
        return json.loads(_cipher().decrypt(value))
