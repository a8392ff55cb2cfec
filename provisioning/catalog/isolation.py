"""What each kind of offer enforces, in the words that tenants see."""

from provisioning.catalog.models import Offer

_NOTES = {
    "": "Whole GPUs, which nothing else uses.",
    "mig": "A MIG slice. The hardware keeps its memory and compute apart from the rest of the card, and another "
    "workload's crash does not reach it.",
    "mps": "A share of a card under MPS, for inference. Each process is held to the share's memory and compute unless "
    "it opts out. Workloads on the card share /dev/shm, and a fault in one can end the others.",
    "time_slicing": "A share of a card that takes turns, for notebooks and training. Its memory is booked but not "
    "enforced, and it slows down when the others on the card are busy.",
}


def isolation_note(offer: Offer) -> str:
    return _NOTES[offer.sharing]
