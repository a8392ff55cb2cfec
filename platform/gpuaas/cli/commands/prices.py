from datetime import datetime
from enum import StrEnum
from typing import Annotated

import typer

from gpuaas.cli.commands.login import PANEL
from gpuaas.cli.durations import until
from gpuaas.cli.options import Json
from gpuaas.cli.output import facts, say, show, show_json, show_list, table
from gpuaas.cli.session import connected, currency_of
from gpuaas.cli.wording import gib, money

app = typer.Typer()

Day = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="In UTC, and included.")]


class Grouping(StrEnum):
    WORKLOAD = "workload"
    MEMBER = "member"
    OFFER = "offer"
    GPU_TYPE = "gpu_type"
    COST_CENTRE = "cost_centre"
    API_KEY = "api_key"


@app.command(rich_help_panel="Launch")
def offers(as_json: Json = False) -> None:
    """List the GPUs on offer, cheapest first, and then their slices and fractions."""
    with connected() as cloud:
        found = sorted(cloud.offers(), key=lambda each: (each.isolation != "whole", each.price_micros_per_hour or 0))
        currency = currency_of(cloud)
    rows = (
        {
            "offer": each.id,
            "gpu": f"{each.name}{' (simulated)' if each.simulated else ''}",
            "isolation": f"{each.isolation} ({each.sharing})" if each.sharing else each.isolation,
            "gpu memory": gib(each.gpu_memory_mib),
            "cpus": f"{each.cpu_milli / 1000:g}",
            "memory": gib(each.memory_mib),
            "an hour": money(each.price_micros_per_hour or 0, currency),
            "per node": each.most_per_node,
            "free": f"{each.available}{', and more to rent' if each.rentable else ''}",
        }
        for each in found
    )
    show_list(found, rows, as_json=as_json, empty="The operator has published no offer yet.")
    notes = {each.sharing or each.isolation: each.isolation_note for each in found if each.isolation != "whole"}
    if notes and not as_json:
        say("", *facts(notes.items()))


@app.command(rich_help_panel=PANEL)
def usage(
    by: Annotated[Grouping, typer.Option(help="What to add up by.")] = Grouping.WORKLOAD,
    first_day: Day = None,
    last_day: Day = None,
    as_json: Json = False,
) -> None:
    """Show the balance, the quota, and what this month has cost."""
    with connected() as cloud:
        starts_on, ends_on = (day.date() if day else None for day in (first_day, last_day))
        costs = cloud.costs(group_by=by, starts_on=starts_on, ends_on=ends_on)
        balance, quota = cloud.balance(), cloud.quota()
    if as_json:
        return show_json({"balance": balance, "quota": quota, "costs": costs})
    currency = costs.currency
    lasts = f", which lasts {until(balance.runs_out_at)}" if balance.runs_out_at else ""
    summary = {
        "Balance": f"{money(balance.balance_micros, currency)}{lasts}",
        "Spending": f"{money(balance.burn_micros_per_hour, currency)} an hour",
        "GPUs": f"{quota.used_gpus:g} in use, of a limit of {quota.limit_gpus:g}; {quota.guarantee_gpus:g} guaranteed",
        "Cost": f"{money(costs.total_micros, currency)} from {costs.starts_on} to {costs.ends_on}",
    }
    for line in facts(summary.items()):
        show(line)
    groups = [(each.name, each) for each in costs.groups]
    rows = [
        {
            by.replace("_", " "): name,
            "gpu hours": f"{each.gpu_ms / 3.6e6:,.2f}",
            "cost": money(each.total_micros, currency),
        }
        for name, each in [*groups, *([("(all others)", costs.others)] if costs.others else [])]
    ]
    return typer.echo(f"\n{table(rows)}") if rows else None
