import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0001_initial"),
        ("tenants", "0004_quotas_by_type_and_user"),
    ]

    operations = [
        migrations.AddField(
            model_name="node",
            name="dedicated_to",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="tenants.tenant",
            ),
        ),
        migrations.AddField(
            model_name="pool",
            name="default_run_s",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="pool",
            name="half_life_s",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="pool",
            name="max_run_s",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="pool",
            name="min_run_s",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="pool",
            name="order",
            field=models.CharField(null=True),
        ),
        migrations.AddField(
            model_name="pool",
            name="preemptible_by_default",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="pool",
            name="preemptible_discount_percent",
            field=models.PositiveSmallIntegerField(default=30),
        ),
    ]
