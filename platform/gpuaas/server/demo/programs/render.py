"""Renders a zoom into the Mandelbrot set as text, and reports the pixels a second that it really did."""

import argparse
import sys
import time

WIDTH, HEIGHT = 64, 20
SHADES = " .:-=+*#%@"
CENTRE = complex(-0.7436, 0.1318)
DEPTH = 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=30, help="each takes about a second")
    frames = parser.parse_args().frames
    for frame in range(frames):
        began = time.monotonic()
        width = 3.5 * 0.9 ** (frame % 40)
        picture = "\n".join("".join(shade(x, y, width) for x in range(WIDTH)) for y in range(HEIGHT))
        time.sleep(1)
        rate = WIDTH * HEIGHT / (time.monotonic() - began)
        sys.stdout.write(f"frame {frame + 1} of {frames}\n{picture}\ngpuaas: {rate:.0f} pixels/s\n")


def shade(x: int, y: int, width: float) -> str:
    point, z = CENTRE + complex(x / WIDTH - 0.5, (y / HEIGHT - 0.5) * 0.6) * width, 0j
    for step in range(DEPTH):
        z = z * z + point
        if abs(z) > 2:
            return SHADES[step * len(SHADES) // DEPTH]
    return SHADES[-1]


if __name__ == "__main__":
    main()
