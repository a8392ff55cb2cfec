from django.apps import AppConfig
from django.db.models.signals import post_migrate


class StorageConfig(AppConfig):
    name = "provisioning.storage"

    def ready(self) -> None:
        from provisioning.storage.defaults import add_local_type

        post_migrate.connect(add_local_type, sender=self)
