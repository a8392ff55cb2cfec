from django.db import models

from gpuaas.common import clock
from gpuaas.common.encrypted import EncryptedJSONField
from gpuaas.common.ids import id_field
from tenants.models import TenantOwned, User


class Secret(TenantOwned):
    id = id_field("sec")
    name = models.CharField()
    value = EncryptedJSONField()
    author = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    updated_at = models.DateTimeField(default=clock.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="secret_once")]


class Registry(TenantOwned):
    id = id_field("reg")
    host = models.CharField()
    username = models.CharField()
    password = EncryptedJSONField()
    author = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    updated_at = models.DateTimeField(default=clock.now)

    class Meta:
        verbose_name = "registry login"
        constraints = [models.UniqueConstraint(fields=["tenant", "host"], name="registry_once")]
