"""Reduce a Markov chain on 30 states to 3 hidden ones, from the counts of its transitions.

The chain is synthetic. Each state leads to a hidden state, which draws the next state, so the
transition matrix is a product of two nonnegative matrices.
"""

import numpy as np
import orthofit as of

STATES, HIDDEN, VISITS = 30, 3, 500
rng = np.random.default_rng(0)
truth = rng.dirichlet(np.full(HIDDEN, 0.3), STATES) @ rng.dirichlet(np.full(STATES, 0.3), HIDDEN)
frequencies = rng.multinomial(VISITS, truth) / VISITS

# The variance of a frequency is about its probability over the visits. A first fit estimates it.
first = of.nmf(frequencies, HIDDEN)
fit = of.nmf(frequencies, HIDDEN, weights=VISITS / (first.approx + 1 / VISITS), init=first)

# Scale the factors so that their rows are probabilities.
leaving = fit.L / fit.L.sum(axis=1, keepdims=True)
entering = fit.P * fit.L.sum(axis=1)
entering /= entering.sum(axis=1, keepdims=True)

print("Transitions between the hidden states:")
print((leaving @ entering).round(2))
errors = [np.linalg.norm(estimate - truth) for estimate in (frequencies, entering @ leaving)]
print(f"Error of the counted frequencies: {errors[0]:.3f}")
print(f"Error of the reduced chain:       {errors[1]:.3f}")
