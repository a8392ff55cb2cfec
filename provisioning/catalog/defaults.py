"""The templates that a real install begins with. The operator may change or delete them."""

from provisioning.catalog.models import Template


def standard_templates() -> list[Template]:
    instances = [
        (
            "pytorch",
            "PyTorch",
            "PyTorch 2.8 with CUDA 12.8 and cuDNN.",
            "pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime",
        ),
        ("tensorflow", "TensorFlow", "TensorFlow 2.19 with GPU support.", "tensorflow/tensorflow:2.19.0-gpu"),
        (
            "cuda",
            "CUDA base",
            "Ubuntu 24.04 with the CUDA 12.8 runtime, and nothing else.",
            "nvidia/cuda:12.8.1-base-ubuntu24.04",
        ),
        ("blender", "Blender", "Render from the terminal with blender --background.", "linuxserver/blender:4.5.3"),
    ]
    return [
        Template(
            id=template_id, name=name, description=description, kind="instance", image=image, position=10 * position
        )
        for position, (template_id, name, description, image) in enumerate(instances, start=1)
    ]
