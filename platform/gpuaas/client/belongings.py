"""What a tenant or a person keeps between workloads."""

from collections.abc import Iterator
from typing import Generic

from gpuaas.client.connection import Connection, R
from gpuaas.client.errors import Ambiguous, NotFound
from gpuaas.client.ids import at
from gpuaas.protocol.access import SshKey
from gpuaas.protocol.catalog import TenantTemplate
from gpuaas.protocol.secrets import Registry, Secret
from gpuaas.protocol.spec import WorkloadSpec
from gpuaas.protocol.storage import Volume, VolumeType


class _Collection(Generic[R]):
    _item: type[R]
    _path: str
    _noun: str
    _named_by = "name"

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(self) -> Iterator[R]:
        return self._connection.pages(self._item, self._path)

    def find(self, name_or_id: str) -> R:
        known = {vars(each)["id"]: each for each in self.list() if getattr(each, "state", "") != "deleting"}
        names = {item_id: getattr(each, self._named_by) for item_id, each in known.items()}
        ids = [item_id for item_id, name in names.items() if name_or_id in (item_id, name)]
        if len(ids) > 1:
            raise Ambiguous(f"More than one {self._noun} is named {name_or_id!r}. Use an id: {', '.join(ids)}.")
        if not ids:
            there_are = ", ".join(sorted(names.values())[:20]) or "none yet"
            raise NotFound(f"There is no {self._noun} {name_or_id!r}. There are: {there_are}.", 404, "not_found")
        return known[ids[0]]

    def delete(self, item_id: str) -> None:
        self._connection.send("DELETE", at(self._path, item_id))

    def _post(self, **body: object) -> R:
        given = {name: value for name, value in body.items() if value is not None}
        return self._connection.call(self._item, "POST", self._path, json=given)


class Volumes(_Collection[Volume]):
    _item, _path, _noun = Volume, "volumes", "volume"

    def types(self) -> Iterator[VolumeType]:
        return self._connection.pages(VolumeType, "volume-types")

    def create(
        self, name: str, *, size_gib: int, volume_type: str | None = None, cost_centre: str | None = None
    ) -> Volume:
        return self._post(name=name, size_gib=size_gib, type=volume_type, cost_centre=cost_centre)

    def grow(self, volume_id: str, *, size_gib: int) -> Volume:
        return self._connection.call(Volume, "PATCH", at(self._path, volume_id), json={"size_gib": size_gib})


class Secrets(_Collection[Secret]):
    _item, _path, _noun = Secret, "secrets", "secret"

    def set(self, name: str, value: str) -> Secret:
        return self._post(name=name, value=value)


class Registries(_Collection[Registry]):
    _item, _path, _noun, _named_by = Registry, "registries", "registry", "host"

    def set(self, host: str, *, username: str, password: str) -> Registry:
        return self._post(host=host, username=username, password=password)


class TenantTemplates(_Collection[TenantTemplate]):
    _item, _path, _noun, _named_by = TenantTemplate, "tenant-templates", "template of the tenant's own", "id"

    def save(self, template_id: str, spec: WorkloadSpec, *, name: str = "", description: str = "") -> TenantTemplate:
        fields = spec.model_dump(mode="json", exclude_unset=True)
        return self._post(id=template_id, name=name or template_id, description=description, spec=fields)


class SshKeys(_Collection[SshKey]):
    _item, _path, _noun = SshKey, "ssh-keys", "SSH key"

    def add(self, public_key: str, *, name: str | None = None) -> SshKey:
        return self._post(public_key=public_key, name=name)
