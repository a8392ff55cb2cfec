from django.db.models import QuerySet

from gpuaas.common.errors import find, named
from gpuaas.protocol import clouds as wire
from gpuaas.protocol.tenants import Scope
from provisioning.clouds import queries, reports
from provisioning.clouds.models import Account, Alert, Listing, Rental
from provisioning.clouds.operations import accounts, alerts, interruptions, rentals
from provisioning.fleet.queries import pools
from tenants.access import Actor
from tenants.rest.routes import Routes

route = Routes("Operator: clouds")


@route.paged("GET operator/clouds", Scope.OPERATOR_READ, wire.Account, queries.describe_accounts)
def list_accounts(actor: Actor) -> QuerySet[Account]:
    """List cloud accounts."""
    return queries.accounts()


@route("POST operator/clouds", Scope.OPERATOR_WRITE, wire.Account, status=201)
def add_account(actor: Actor, body: wire.AccountDraft) -> wire.Account:
    """Add an AWS account.

    A worker checks it with a dry run, and reads its GPU machine types and prices.
    """
    return queries.describe_accounts([accounts.add_account(body, actor=actor)])[0]


@route("GET operator/clouds/{account_id}", Scope.OPERATOR_READ, wire.Account)
def get_account(actor: Actor, account_id: str) -> wire.Account:
    """Read a cloud account, with what its last check found."""
    return queries.describe_accounts([find(queries.accounts(), pk=account_id)])[0]


@route("PATCH operator/clouds/{account_id}", Scope.OPERATOR_WRITE, wire.Account)
def change_account(actor: Actor, account_id: str, body: wire.AccountChange) -> wire.Account:
    """Change, disable or enable a cloud account."""
    return queries.describe_accounts([accounts.change_account(account_id, body, actor=actor)])[0]


@route("POST operator/clouds/{account_id}/check", Scope.OPERATOR_WRITE, wire.Account, status=202)
def check_account(actor: Actor, account_id: str) -> wire.Account:
    """Check an account with a dry run, and read its prices again. Read it until it is no longer `checking`."""
    return queries.describe_accounts([accounts.ask_for_check(account_id)])[0]


@route("DELETE operator/clouds/{account_id}", Scope.OPERATOR_WRITE)
def remove_account(actor: Actor, account_id: str) -> None:
    """Remove an account from which nothing is rented, and forget its keys."""
    accounts.remove_account(account_id, actor=actor)


@route.paged("GET operator/listings", Scope.OPERATOR_READ, wire.Listing, queries.describe_listings)
def list_listings(actor: Actor, query: wire.ListingFilter) -> QuerySet[Listing]:
    """List what can be rented, by zone and market."""
    return queries.listings(query)


@route("PATCH operator/listings/{listing_id}", Scope.OPERATOR_WRITE, wire.Listing)
def change_listing(actor: Actor, listing_id: str, body: wire.ListingChange) -> wire.Listing:
    """Override a listing's price, or rule it out."""
    return queries.describe_listings([accounts.change_listing(listing_id, body, actor=actor)])[0]


@route.paged("GET operator/rentals", Scope.OPERATOR_READ, wire.Rental, queries.describe_rentals)
def list_rentals(actor: Actor, query: wire.RentalFilter) -> QuerySet[Rental]:
    """List rentals: every attempt, whether or not it got a machine."""
    return queries.rentals(query)


@route("POST operator/rentals/{rental_id}/release", Scope.OPERATOR_WRITE, wire.Rental)
def release_rental(actor: Actor, rental_id: str, body: wire.Release) -> wire.Rental:
    """Give a node back now."""
    return queries.describe_rentals([rentals.release(rental_id, force=body.force, actor=actor)])[0]


@route("POST operator/rentals/{rental_id}/interrupt", Scope.OPERATOR_WRITE, wire.Rental, status=202)
def interrupt_rental(actor: Actor, rental_id: str) -> wire.Rental:
    """Have the demo's simulated cloud take a spot node back."""
    return queries.describe_rentals([interruptions.simulate_interruption(rental_id)])[0]


@route("GET operator/cloud-report", Scope.OPERATOR_READ, wire.Report)
def get_report(actor: Actor, query: wire.ReportOptions) -> wire.Report:
    """Read the cloud's cost against revenue, and the saving from spot."""
    return reports.report(named(pools(), "pool", query.pool).pk, query.days)


@route("GET operator/cloud-demand", Scope.OPERATOR_READ, wire.Demand)
def get_demand(actor: Actor, query: wire.DemandOptions) -> wire.Demand:
    """Read the forecast against demand."""
    return reports.demand(named(pools(), "pool", query.pool).pk, query.span)


@route("GET operator/pools/{pool_id}/scaling", Scope.OPERATOR_READ, wire.Scaling)
def get_scaling(actor: Actor, pool_id: str) -> wire.Scaling:
    """Read how a pool rents, its caps, and how near it is to them."""
    return queries.describe_scaling(find(pools(), pk=pool_id).pk)


@route("PATCH operator/pools/{pool_id}/scaling", Scope.OPERATOR_WRITE, wire.Scaling)
def change_scaling(actor: Actor, pool_id: str, body: wire.ScalingChange) -> wire.Scaling:
    """Change how a pool rents. A cap blocks new rentals, and stops nothing that runs."""
    accounts.change_scaling(pool_id, body, actor=actor)
    return queries.describe_scaling(pool_id)


@route.paged("GET operator/cloud-alerts", Scope.OPERATOR_READ, wire.Alert)
def list_alerts(actor: Actor) -> QuerySet[Alert]:
    """List what about renting needs the operator."""
    return queries.alerts()


@route("DELETE operator/cloud-alerts/{alert_id}", Scope.OPERATOR_WRITE)
def dismiss_alert(actor: Actor, alert_id: str) -> None:
    """Dismiss an alert. It comes back if its cause is there an hour later, or after a change of settings."""
    alerts.dismiss(alert_id)
