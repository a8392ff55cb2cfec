from django.urls import path

import tenants.rest.views  # noqa: F401  (registers the `id` converter)
from frontend.live.operator import OperatorConsumer
from frontend.live.tenant import OffersConsumer, TenantConsumer
from frontend.live.terminal import TerminalConsumer
from frontend.live.workload import WorkloadConsumer

websocket_urlpatterns = [
    path("ws/t/<id:slug>", TenantConsumer.as_asgi()),
    path("ws/t/<id:slug>/offers", OffersConsumer.as_asgi()),
    path("ws/t/<id:slug>/workloads/<id:workload_id>", WorkloadConsumer.as_asgi()),
    path("ws/t/<id:slug>/workloads/<id:workload_id>/terminal", TerminalConsumer.as_asgi()),
    path("ws/operator", OperatorConsumer.as_asgi()),
]
