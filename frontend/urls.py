from django.urls import include, path

from frontend.accounts.urls import urlpatterns as account_patterns
from frontend.pages import audit, deploy, home, keys, members, overview, queue, reference, usage, workloads
from frontend.pages.operator import catalog, clouds, fleet, settings, tenant_accounts

urlpatterns = [
    *account_patterns,
    path("", home.home, name="home"),
    path("account", home.account, name="account"),
    path("tenants/new", home.new_tenant, name="new_tenant"),
    path("docs/api", reference.api_reference, name="api_reference"),
    path("t/<id:slug>", overview.overview, name="overview"),
    path("t/<id:slug>/deploy", deploy.deploy, name="deploy"),
    path("t/<id:slug>/workloads", workloads.workloads, name="workloads"),
    path("t/<id:slug>/workloads/<id:workload_id>", workloads.workload, name="workload"),
    path("t/<id:slug>/workloads/<id:workload_id>/logs", workloads.download_log, name="workload_log"),
    path("t/<id:slug>/queue", queue.queue, name="queue"),
    path("t/<id:slug>/usage", usage.usage, name="usage"),
    path("t/<id:slug>/usage/ledger", usage.ledger, name="ledger"),
    path("t/<id:slug>/usage/csv", usage.download_usage, name="usage_csv"),
    path("t/<id:slug>/keys", keys.keys, name="keys"),
    path("t/<id:slug>/members", members.members, name="members"),
    path("t/<id:slug>/audit", audit.audit_log, name="audit"),
    path("operator/fleet", fleet.fleet, name="operator_fleet"),
    path("operator/fleet/<id:node_id>", fleet.node, name="operator_node"),
    path("operator/clouds", clouds.overview, name="operator_clouds"),
    path("operator/clouds/accounts", clouds.accounts, name="operator_cloud_accounts"),
    path("operator/clouds/machines", clouds.machine_types, name="operator_machine_types"),
    path("operator/clouds/rentals", clouds.rentals, name="operator_rentals"),
    path("operator/workloads", workloads.all_workloads, name="operator_workloads"),
    path("operator/queue", queue.whole_queue, name="operator_queue"),
    path("operator/tenants", tenant_accounts.tenants, name="operator_tenants"),
    path("operator/tenants/<id:slug>", tenant_accounts.tenant, name="operator_tenant"),
    path("operator/catalog", catalog.catalog, name="operator_catalog"),
    path("operator/settings", settings.settings, name="operator_settings"),
    path("operator/audit", audit.whole_audit_log, name="operator_audit"),
    path("", include("frontend.pages.cards")),
    path("", include("frontend.pages.downloads")),
    path("", include("frontend.pages.billing.urls")),
    path("", include("frontend.pages.finance.urls")),
]
