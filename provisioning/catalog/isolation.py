"""What each kind of offer enforces, in the words that tenants see."""

from provisioning.catalog.models import Offer

_NOTES = {
    "": "Whole GPUs, which nothing else uses.",
    "mig": "A MIG slice. The hardware keeps its memory, compute and faults apart from the rest of the card.",
    "mps": "A share of a card under MPS, for inference. Each process is held to its memory and compute unless it "
    "opts out, and a fault in one workload can end the others on the card.",
    "time_slicing": "A share of a card that takes turns, for notebooks and training. Its memory is booked but not "
    "enforced, and it slows down when the others on the card are busy.",
}


def isolation_note(offer: Offer) -> str:
    return _NOTES[offer.sharing]
