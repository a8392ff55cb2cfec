"""What the rig sells, and at what price. The hardware is moto's record of the real types."""

import json
from decimal import Decimal
from fnmatch import fnmatch

from tests.rigs.aws_wire import Reply, xml

_SPOT_PERCENT = {"a": 40, "b": 35, "c": 45}  # of the on-demand price, by the zone's letter
_PAGE = 3  # small, so that every reading of prices has to page


class Catalog:
    def __init__(self):
        self.zones = "abc"
        # On demand, in micros an hour. None is on sale without a price.
        self.prices = {
            "g6.xlarge": 804_800,  # 1 L4
            "g6.12xlarge": 4_601_600,  # 4 L4
            "p5.4xlarge": 6_880_000,  # 1 H100
            "p5.48xlarge": 55_040_000,  # 8 H100
        }

    def spot_price(self, machine_type, zone):
        price = self.prices.get(machine_type)
        return price and price * _SPOT_PERCENT.get(zone[-1], 50) // 100

    def narrow(self, call):
        """The call's parameters, with its one filter cut down to what is on sale."""
        patterns = call.values("Filter.1.Value")
        names = [name for name in self.prices if any(fnmatch(name, pattern) for pattern in patterns)] or ["none"]
        params = {name: value for name, value in call.params.items() if not name.startswith("Filter.1.Value.")}
        params |= {f"Filter.1.Value.{n}": name for n, name in enumerate(names, 1)}
        if call.action == "DescribeInstanceTypeOfferings":
            params["Filter.2.Name"] = "location"
            params |= {f"Filter.2.Value.{n}": call.region + letter for n, letter in enumerate(self.zones, 1)}
        return params

    def get_products(self, call):
        wanted = {each["Field"]: each["Value"] for each in call.params["Filters"]}
        products = [
            _product(name, micros, {"regionCode": wanted["regionCode"], **variant})
            for name, price in self.prices.items()
            if price
            for micros, variant in [
                (price, {}),
                (price * 2, {"operatingSystem": "Windows"}),
                (price * 3, {"preInstalledSw": "SQL Ent"}),
                (price * 4, {"tenancy": "Dedicated"}),
                (0, {"capacitystatus": "AllocatedCapacityReservation"}),
                (0, {"marketoption": "CapacityBlock"}),
            ]
        ]
        found = [json.dumps(each) for each in products if wanted.items() <= each["product"]["attributes"].items()]
        end = int(call.params.get("NextToken", 0)) + _PAGE
        more = {"NextToken": str(end)} if end < len(found) else {}
        return Reply(json.dumps({"PriceList": found[end - _PAGE : end], **more}))

    def spot_history(self, call):
        """Newest first, as AWS has it, and with an older price that no longer holds."""
        items = [
            xml(instanceType=name, availabilityZone=zone, spotPrice=_dollars(micros), timestamp=f"{day}T00:00:00Z")
            for name in call.values("InstanceType")
            for zone in (call.region + letter for letter in self.zones)
            if (price := self.spot_price(name, zone))
            for day, micros in [("2026-02-01", price), ("2026-01-01", price * 2)]
        ]
        history = xml(spotPriceHistorySet="".join(xml(item=item) for item in items))
        return Reply(xml(DescribeSpotPriceHistoryResponse=history))


def _product(name, micros, variant):
    attributes = {
        "instanceType": name,
        "instanceFamily": "GPU instance",
        "operatingSystem": "Linux",
        "preInstalledSw": "NA",
        "tenancy": "Shared",
        "capacitystatus": "Used",
        "marketoption": "OnDemand",
    }
    dimension = {"unit": "Hrs", "pricePerUnit": {"USD": _dollars(micros) + "0000"}}
    terms = {"OnDemand": {"SKU.TERM": {"priceDimensions": {"SKU.TERM.RATE": dimension}}}}
    return {"product": {"attributes": attributes | variant}, "terms": terms}


def _dollars(micros):
    return f"{Decimal(micros).scaleb(-6):f}"
