"""Who is billed in the demo, on what terms, and for what kind of work. All of it is made up."""

from dataclasses import dataclass

from gpuaas.protocol.billing import Mode
from gpuaas.protocol.parties import SellerChange, TaxRuleDraft, TermsChange

SLOW_PAYER = "sim-robotics"
NOT_YET_INVOICED = "sim-vision"
IDLE_TENANTS = {SLOW_PAYER: "Robotics (simulated)"}
COMMITTED_GPUS = 2
PRICE_CUT_MICROS = 300_000  # each card was dearer by this much at first

SELLER = SellerChange(
    name="Example Compute GmbH",
    address="Example Street 1\n10115 Berlin",
    country="DE",
    tax_id="DE000000000",
    email="billing@example.com",
    bank_details="Example Bank\nIBAN DE00 0000 0000 0000 0000 00\nBIC EXAMDE00",
)
TAX_RULES = [
    TaxRuleDraft(country="DE", rate_percent=19),
    TaxRuleDraft(country="FR", rate_percent=20, reverse_charge=True, note="Article 196 of Directive 2006/112/EC."),
]


def _terms(mode: Mode, name: str, town: str, country: str, **more: object) -> TermsChange:
    limit = 50_000_000_000 if mode == Mode.POSTPAID else 0
    party = {"name": name, "address": f"2 Example Road\n{town}", "country": country}
    return TermsChange.model_validate({"mode": mode, "credit_limit_micros": limit, **party, **more})


# The visitor's tenants pay no tax, so that their balances move by just what a workload costs.
TERMS = {
    "research": _terms(Mode.PREPAID, "Example Research Inc.", "Portland, OR 97201", "US"),
    "product": _terms(Mode.PREPAID, "Example Product SAS", "75002 Paris", "FR", tax_id="FR00000000000"),
    "sim-language": _terms(Mode.POSTPAID, "Example Language AG", "80331 Munich", "DE", order_number="PO-1042"),
    "sim-vision": _terms(Mode.PREPAID, "Example Vision GmbH", "20095 Hamburg", "DE"),
    "sim-audio": _terms(Mode.INTERNAL, "Audio department", "10115 Berlin", "DE"),
    SLOW_PAYER: _terms(Mode.POSTPAID, "Example Robotics SARL", "69001 Lyon", "FR"),
}


@dataclass(frozen=True)
class Habit:
    name: str
    by: str  # what its owner does, which is also the owner's address
    offer: str
    gpus: int
    busy: float
    cost_centre: str = ""
    preemptible: bool = False


HABITS = {
    "research": [
        Habit("pretrain-small", "training", "h100", 2, 0.9, "models"),
        Habit("ablations", "training", "a100", 4, 0.75, "models", preemptible=True),
        Habit("notebook", "analysis", "h100", 1, 0.15, "exploration"),
        Habit("benchmarks", "evaluation", "a100", 2, 0.55, "exploration"),
    ],
    "product": [
        Habit("ranker", "training", "h100", 2, 0.8, "search"),
        Habit("embeddings", "evaluation", "a100", 2, 0.6, "search", preemptible=True),
        Habit("prototype", "analysis", "a100", 1, 0.2, "assistant"),
    ],
    "sim-language": [Habit("corpus-run", "training", "h200", 4, 0.9), Habit("distil", "training", "h200", 2, 0.7)],
    "sim-vision": [Habit("backbone", "training", "h100", 2, 0.85), Habit("augment", "analysis", "a100", 4, 0.5)],
    "sim-audio": [Habit("codec", "training", "a100", 2, 0.65)],
    SLOW_PAYER: [Habit("grasping", "training", "h100", 1, 0.45)],
}
