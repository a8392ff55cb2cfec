"""Trains a linear classifier by stochastic gradient descent, and reports the samples a second that it really did."""

import argparse
import math
import os
import random
import sys
import time
from pathlib import Path

FEATURES = 16
RATE = 0.002
CHECKPOINT = Path(os.environ.get("GPUAAS_CHECKPOINT_DIR", "."), "checkpoint.txt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=sys.maxsize, help="each takes about a second")
    steps = parser.parse_args().steps
    truth = [math.sin(index + 1) for index in range(FEATURES)]
    done, *weights = map(float, CHECKPOINT.read_text().split()) if CHECKPOINT.exists() else [0.0] * (FEATURES + 1)
    sys.stdout.write(f"Resuming after step {done:.0f}\n" if done else "Training on the CPU\n")
    for step in range(int(done) + 1, steps + 1):
        began = time.monotonic()
        batch = random.randint(240, 280)
        loss = sum(learn_one(weights, truth) for _ in range(batch)) / batch
        time.sleep(1)
        CHECKPOINT.with_suffix(".tmp").write_text(" ".join(map(str, [step, *weights])))
        CHECKPOINT.with_suffix(".tmp").replace(CHECKPOINT)
        sys.stdout.write(
            f"step {step:5}  loss {loss:.4f}\ngpuaas: {batch / (time.monotonic() - began):.1f} samples/s\n"
        )
    sys.stdout.write("Done\n")


def learn_one(weights: list[float], truth: list[float]) -> float:
    sample = [random.uniform(-1, 1) for _ in weights]
    label = sum(map(float.__mul__, truth, sample)) > 0
    belief = 1 / (1 + math.exp(-sum(map(float.__mul__, weights, sample))))
    weights[:] = [weight + RATE * (label - belief) * value for weight, value in zip(weights, sample, strict=True)]
    return -math.log(max(1e-12, belief if label else 1 - belief))


if __name__ == "__main__":
    main()
