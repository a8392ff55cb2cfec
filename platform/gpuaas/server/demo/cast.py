"""What the demo is made of."""

from dataclasses import dataclass

from provisioning.catalog.models import Template

OPERATOR_EMAIL = "demo@example.com"
BACKGROUND_EMAIL = "simulated@example.com"
VISITOR_TENANTS = {"research": "Research", "product": "Product"}
GPUS_PER_NODE = 8
NODES_PER_CARD = 2


@dataclass(frozen=True)
class Card:
    id: str
    name: str
    model: str
    memory_mib: int
    price_micros_per_hour: int


CARDS = [
    Card("a100", "A100 80 GB", "NVIDIA A100-SXM4-80GB", 81920, 1_490_000),
    Card("h100", "H100 80 GB", "NVIDIA H100 80GB HBM3", 81559, 2_990_000),
]


@dataclass(frozen=True)
class BackgroundJob:
    """One of these is always queued or running."""

    tenant: str
    name: str
    offer: str
    gpus: int


BACKGROUND_TENANTS = {
    "sim-language": "Language (simulated)",
    "sim-vision": "Vision (simulated)",
    "sim-audio": "Audio (simulated)",
}
# Under one node of each card, which leaves the visitor a whole node and room on the other.
BACKGROUND_JOBS = [
    BackgroundJob("sim-language", "pretrain", "h100", 4),
    BackgroundJob("sim-vision", "segmentation", "h100", 2),
    BackgroundJob("sim-vision", "detection", "a100", 2),
    BackgroundJob("sim-audio", "transcribe", "a100", 3),
    BackgroundJob("sim-language", "evaluate", "a100", 1),
]


def program(name: str, *args: str) -> list[str]:
    return ["python", "-m", f"gpuaas.server.demo.programs.{name}", *args]


def templates() -> list[Template]:
    described = [
        ("demo-training", "Training box", "instance", "Trains a small model until you stop it.", program("train")),
        ("demo-job", "Training job", "job", "Trains for a minute, then ends.", program("train", "--steps", "60")),
        ("demo-render", "Render job", "job", "Draws 30 frames of a fractal in its log.", program("render")),
    ]
    return [
        Template(
            id=template_id,
            name=name,
            kind=kind,
            description=f"{description} Runs on the CPU.",
            image="python:3.12-slim",
            command=command,
            position=position,
        )
        for position, (template_id, name, kind, description, command) in enumerate(described, start=1)
    ]
