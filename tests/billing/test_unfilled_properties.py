"""In whatever order fractions are reported, and whenever the meter runs, the bill is that of a plain tally."""

import random
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from itertools import groupby

import pytest

from billing.tasks import meter
from tests.rigs.books import MARCH, MAY, add_customer
from tests.rigs.sharing import add_fraction_offer, add_sharing_node

MINUTE = timedelta(minutes=1)
GRACE_MINUTES = 2
NEVER = 10**9


@dataclass
class Fraction:
    """Times are in minutes. The true ones are decided as they are reported, which may be long after."""

    id: str
    card: str
    milli: int
    price: int
    placed: int
    start: int = NEVER
    end: int = NEVER
    exited: bool = False


def tally(fractions, until):
    """By workload. Each unbroken stretch at one rate is rounded down once. `fractions` are in order of placement."""
    costs = Counter({each.id: each.price * max(0, min(until, each.end) - each.start) // 60 for each in fractions})

    def unfilled(card, minute):
        billed = [each for each in fractions if each.card == card and each.start <= minute < each.end]
        return (billed[0], 1000 - sum(each.milli for each in billed)) if billed else None

    for card in {each.card for each in fractions}:
        for state, minutes in groupby(unfilled(card, minute) for minute in range(until)):
            if state:
                oldest, milli = state
                costs[oldest.id] += oldest.price * milli // oldest.milli * len(list(minutes)) // 60
    return costs


class Story:
    def __init__(self, cloud, seed):
        self.cloud, self.dice, self.fractions, self.now = cloud, random.Random(seed), [], 0
        cloud.travel_to(MARCH + timedelta(hours=21))
        self.node, self.acme = add_sharing_node(cloud, 2, memory_mib=80_000), add_customer(cloud)
        self.prices = {milli: self.dice.randrange(1, 9_999_999) for milli in (125, 250, 333, 500)}
        self.offers = {milli: add_fraction_offer(cloud, 80 * milli, price=each) for milli, each in self.prices.items()}

    def tell(self):
        """Yields the usage records after each step."""
        steps = self.dice.choices([self.launch, self.start, self.stop, self.exit, self.wait], [3, 4, 1, 2, 4], k=60)
        for step in steps:
            step()
            yield (records := self.acme.list("usage?limit=500"))
        assert sum(record["meter"] == "unfilled" for record in records) > 5

    def some(self, wanted):
        found = [each for each in self.fractions if not each.exited and wanted(each)]
        return self.dice.sample(found, min(1, len(found)))

    def ago(self, earliest):
        minute = self.dice.choice([self.now, self.dice.randint(earliest, self.now)])
        return minute, (self.now - minute) * 60_000

    def launch(self):
        milli = self.dice.choice(list(self.offers))
        job = self.acme.submit(offer=self.offers[milli], grace_s=60 * GRACE_MINUTES)
        self.node.report()
        self.cloud.schedule()
        if self.acme.state(job) == "starting":
            [card] = self.node.assignment(job).gpu_uuids
            self.fractions.append(Fraction(job, card, milli, self.prices[milli], self.now))
        else:
            self.acme.delete(f"workloads/{job}")

    def start(self):
        for each in self.some(lambda each: each.start == NEVER):
            each.start, age_ms = self.ago(each.placed)
            self.node.start(each.id, age_ms)

    def stop(self):
        for each in self.some(lambda each: each.start < each.end == NEVER):
            each.end = self.now + GRACE_MINUTES
            self.acme.delete(f"workloads/{each.id}")

    def exit(self):
        for each in self.some(lambda each: each.start != NEVER):
            minute, age_ms = self.ago(each.start)
            each.end, each.exited = min(each.end, minute), True
            self.node.exit(each.id, age_ms=age_ms)

    def wait(self):
        minutes = self.dice.choice([1, 1, 3, 47, 130])
        self.now += minutes
        self.cloud.clock.now += minutes * MINUTE
        for _ in range(self.dice.randrange(3)):
            meter()


@pytest.mark.parametrize("seed", [0, 1])
def test_the_bill_is_that_of_a_plain_tally(cloud, seed):
    story = Story(cloud, seed)
    for records in story.tell():
        billed = Counter()
        for record in records:
            billed[record["workload_id"]] += record["cost_micros"]
        assert billed == tally(story.fractions, story.now)
    assert story.acme.get("balance")["balance_micros"] == -billed.total()


def test_one_committed_gpu_covers_one_cards_worth_whenever_any_is_closed(cloud):
    story = Story(cloud, seed=12)
    term = {"gpus": 1, "price_micros_per_hour": 1, "ends_at": MAY.isoformat()}
    cloud.operator.post("operator/tenants/acme/commitments", gpu_type="h100", **term)
    for records in story.tell():
        minutes = sum(any(each.start <= minute < each.end for each in story.fractions) for minute in range(story.now))
        covered_ms = sum(record["covered_ms"] * record["gpus"] for record in records)
        assert covered_ms == pytest.approx(minutes * 60_000, abs=len(records))
