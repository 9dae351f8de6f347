"""Find the strokes that a set of images is made of, with a third of the pixels missing.

The images are synthetic: noisy seven-segment displays with segments lit at random.
"""

import numpy as np
import orthofit as of

HEIGHT, WIDTH = 9, 6
segments = np.zeros((7, HEIGHT, WIDTH))
for k, row in enumerate((0, 4, 8)):
    segments[k, row, 1:5] = 1
for k, (top, column) in enumerate(((1, 0), (1, 5), (5, 0), (5, 5)), start=3):
    segments[k, top : top + 3, column] = 1
strokes = segments.reshape(7, -1)

rng = np.random.default_rng(0)
clean = (rng.random((500, 7)) < 0.5) * rng.uniform(0.5, 1, (500, 7)) @ strokes
images = clean + 0.05 * rng.standard_normal(clean.shape)
images[rng.random(images.shape) < 1 / 3] = np.nan

fit = of.nmf(images, 7)
shades = np.array(list(" .+#"))[np.rint(3 * fit.L / fit.L.max(axis=1, keepdims=True)).astype(int)]
for lines in shades.reshape(7, HEIGHT, WIDTH).swapaxes(0, 1):
    print(" | ".join("".join(line) for line in lines))

likeness = (fit.L @ strokes.T / np.linalg.norm(strokes, axis=1)).max(axis=0)
print(f"\n{(likeness > 0.99).sum()} of 7 strokes found")
