from celery import shared_task

from provisioning.workloads import metrics
from provisioning.workloads.operations import sweeps
from tenants.access import all_tenants


@shared_task
def sweep() -> None:
    with all_tenants():
        sweeps.stop_what_cannot_be_paid()
        sweeps.stop_slow_starts()
        sweeps.stop_runs_out_of_time()
        sweeps.end_unconfirmed_stops()
        sweeps.stop_hopeless_waits()
        sweeps.renew_old_prices()


@shared_task
def fold_samples() -> None:
    with all_tenants():
        metrics.fold_recent()
