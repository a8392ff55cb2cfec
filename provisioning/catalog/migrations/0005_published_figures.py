from typing import Any

from django.db import migrations

from provisioning.catalog.figures import published_figures


def fill(apps: Any, schema_editor: Any) -> None:
    unknown = apps.get_model("catalog", "GpuType").objects.filter(precisions=[])
    for model in unknown.values_list("model", flat=True):
        unknown.filter(model=model).update(**published_figures(model))


class Migration(migrations.Migration):
    dependencies = [("catalog", "0004_sharing")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
