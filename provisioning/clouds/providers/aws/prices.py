"""What Linux machines cost, in millionths of the region's currency for an hour."""

import json
from collections.abc import Collection, Iterator
from decimal import ROUND_CEILING, Decimal, InvalidOperation
from typing import Any, cast

from gpuaas.common import clock
from provisioning.clouds.providers.aws.clients import Clients, in_china
from provisioning.clouds.providers.aws.errors import calling

_PLAIN_GPU_MACHINE = {
    "instanceFamily": "GPU instance",
    "operatingSystem": "Linux",
    "preInstalledSw": "NA",
    "tenancy": "Shared",
    "capacitystatus": "Used",
}


def currency(region: str) -> str:
    return "CNY" if in_china(region) else "USD"


def on_demand_prices(clients: Clients, region: str) -> dict[str, int]:
    """By instance type."""
    wanted = {**_PLAIN_GPU_MACHINE, "regionCode": region}
    with calling("pricing:GetProducts"):
        paginator = clients.pricing(region).get_paginator("get_products")
        pages = paginator.paginate(
            ServiceCode="AmazonEC2",
            Filters=[{"Type": "TERM_MATCH", "Field": field, "Value": value} for field, value in wanted.items()],
        )
        products = [json.loads(each) for page in pages for each in page["PriceList"]]
        # Sorted, so that of two prices for one type the dearer stands.
        return dict(sorted(each for product in products for each in _hourly_prices(product, currency(region))))


def spot_prices(clients: Clients, region: str, names: Collection[str]) -> dict[tuple[str, str], int]:
    """The latest, by instance type and zone."""
    if not names:
        return {}
    with calling("ec2:DescribeSpotPriceHistory"):
        paginator = clients.ec2(region).get_paginator("describe_spot_price_history")
        pages = paginator.paginate(
            InstanceTypes=cast("Any", sorted(names)), ProductDescriptions=["Linux/UNIX"], StartTime=clock.now()
        )
        history = sorted((each for page in pages for each in page["SpotPriceHistory"]), key=lambda e: e["Timestamp"])
        return {
            (each["InstanceType"], each["AvailabilityZone"]): micros
            for each in history
            if (micros := _micros(each["SpotPrice"]))
        }


def _hourly_prices(product: dict[str, Any], unit: str) -> Iterator[tuple[str, int]]:
    attributes = product["product"]["attributes"]
    if attributes.get("marketoption", "OnDemand") != "OnDemand":
        return
    for term in product["terms"].get("OnDemand", {}).values():
        for dimension in term["priceDimensions"].values():
            if dimension["unit"] == "Hrs" and (micros := _micros(dimension["pricePerUnit"].get(unit, "0"))):
                yield attributes["instanceType"], micros


def _micros(amount: str) -> int:
    """Zero means no price: AWS lists that for what cannot be bought this way."""
    try:
        return max(0, int(Decimal(amount).scaleb(6).to_integral_value(ROUND_CEILING)))
    except (InvalidOperation, ValueError, OverflowError):
        return 0
