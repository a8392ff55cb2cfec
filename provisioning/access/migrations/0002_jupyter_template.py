from typing import Any

from django.db import migrations

from provisioning.catalog.defaults import JUPYTER


def add_to_existing_install(apps: Any, schema_editor: Any) -> None:
    """A new install has no options yet, and gets all the standard templates when it is prepared."""
    if apps.get_model("tenants", "Options").objects.filter(demo=False).exists():
        apps.get_model("catalog", "Template").objects.get_or_create(pk=JUPYTER["id"], defaults=JUPYTER)


class Migration(migrations.Migration):
    dependencies = [("access", "0001_initial"), ("catalog", "0003_daily_work")]

    operations = [migrations.RunPython(add_to_existing_install, migrations.RunPython.noop)]
