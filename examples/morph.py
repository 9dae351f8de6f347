"""Morph one picture into another with thin plate splines between their landmarks.

    python examples/morph.py [morph.png]

Both pictures are synthetic faces, drawn here. It needs Matplotlib.
"""

import sys
from typing import Any

import numpy as np
import orthofit as of
from matplotlib.image import imsave

SIZE = 256
PIXELS = np.stack(np.meshgrid(*[np.linspace(-1, 1, SIZE)] * 2), axis=-1)
FRAME = [(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]

# Ellipses, back to front: centre, semi-axes and colour of a head, two eyes and a mouth.
ROUND = [
    ((0, 0), (0.75, 0.65), (1, 0.8, 0.3)),
    ((-0.33, -0.15), (0.09, 0.14), (0.1, 0.1, 0.3)),
    ((0.33, -0.15), (0.09, 0.14), (0.1, 0.1, 0.3)),
    ((0, 0.3), (0.35, 0.08), (0.7, 0.1, 0.1)),
]
LONG = [
    ((0.05, 0), (0.5, 0.85), (0.5, 0.8, 0.5)),
    ((-0.15, -0.35), (0.13, 0.07), (0.1, 0.1, 0.1)),
    ((0.25, -0.3), (0.13, 0.07), (0.1, 0.1, 0.1)),
    ((0.05, 0.45), (0.14, 0.18), (0.3, 0.1, 0.3)),
]


def face(ellipses: Any) -> tuple[Any, Any]:
    """A picture, and landmarks around each of its ellipses and on its frame."""
    picture, landmarks = np.ones((SIZE, SIZE, 3)), [np.array(FRAME, float)]
    picture[8::16] = picture[:, 8::16] = 0.8
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    for centre, axes, colour in ellipses:
        picture[np.linalg.norm((PIXELS - centre) / axes, axis=-1) < 1] = colour
        landmarks.append(np.c_[np.cos(angles), np.sin(angles)] * axes + centre)
    return picture, np.concatenate(landmarks)


def warp(picture: Any, landmarks: Any, targets: Any) -> Any:
    """The picture with its landmarks moved to the targets. Each pixel looks up its source."""
    sources = of.thin_plate_spline(targets, landmarks)(PIXELS)
    column, row = np.moveaxis(np.rint((sources + 1) / 2 * (SIZE - 1)).clip(0, SIZE - 1), -1, 0)
    return picture[row.astype(int), column.astype(int)]


def main() -> None:
    (first, start), (second, end) = face(ROUND), face(LONG)
    frames = []
    for share in np.linspace(0, 1, 5):
        between = (1 - share) * start + share * end
        frames.append(
            (1 - share) * warp(first, start, between) + share * warp(second, end, between)
        )
    path = sys.argv[1] if len(sys.argv) > 1 else "morph.png"
    imsave(path, np.hstack(frames).clip(0, 1))
    print(f"Wrote {path}. Bending energy: {of.thin_plate_spline(start, end).bending_energy:.3g}")


if __name__ == "__main__":
    main()
