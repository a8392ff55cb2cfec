"""The cards that can be entered. They have the numbers of Stripe's own test cards, and behave much like them."""

from enum import StrEnum


class Card(StrEnum):
    WORKS = "4242424242424242"
    DECLINED = "4000000000000002"
    DECLINED_LATER = "4000000000000341"
    AUTHENTICATES = "4000002760003184"
    REFUND_FAILS = "4000000000005126"
    DISPUTED = "4000000000000259"


BEHAVIOUR = {
    Card.WORKS: "Works",
    Card.DECLINED: "Is declined",
    Card.DECLINED_LATER: "Works here, and is declined once it is saved",
    Card.AUTHENTICATES: "Works only while its holder is present",
    Card.REFUND_FAILS: "Works, but a refund to it fails",
    Card.DISPUTED: "Works, and is disputed at once",
}
