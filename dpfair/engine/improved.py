"""Training on a private encoding: find the encoding, train, average and calibrate, all within one receipt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit

from dpfair.data import private_encoding
from dpfair.data.encoding import Encoding, RawSplit, encode, with_aliases
from dpfair.data.people import weights_of
from dpfair.engine import fitting
from dpfair.engine.random_streams import RandomStreams
from dpfair.engine.runs import Adjust, Fitted, OnProgress, RunPlan
from dpfair.engine.stack import Layout
from dpfair.privacy.card_counts import SCORE_CENTRES, histogram
from dpfair.privacy.receipt import CATEGORIES, NUMBERS, SCORES

_USUAL_CHANGE = np.array([0.5, 1.0])
"""Of the slope's logarithm and of the shift. Where noise drowns the counts, the scores stay as they are."""

_COUNTS_SEED = 2**32
"""Added to a run's seed for the noise on counts, which must be independent of the noise on gradients."""


def slope_and_shift(noisy_counts: np.ndarray, noise: float) -> tuple[float, float]:
    """Fit the map under which each bin's probability is its share of positives. The slope is always positive."""
    negatives, positives = noisy_counts
    rows = np.maximum(negatives + positives, 0)

    def misses(change: np.ndarray) -> np.ndarray:
        p = expit(np.exp(change[0]) * SCORE_CENTRES + change[1])
        variance = noise**2 * (p**2 + (1 - p) ** 2) + rows * p * (1 - p) + 1
        return np.append(((1 - p) * positives - p * negatives) / np.sqrt(variance), change / _USUAL_CHANGE)

    log_slope, shift = least_squares(misses, np.zeros(2), bounds=([-4, -20], [4, 20])).x
    return float(np.exp(log_slope)), float(shift)


@dataclass(frozen=True)
class Trained:
    encoding: Encoding
    layout: Layout
    runs: list[Fitted]


def fit(
    rows: RawSplit,
    plans: Sequence[RunPlan],
    device: str,
    on_progress: OnProgress,
    streams_for: Callable[[int], RandomStreams] = RandomStreams,
    encoding: Encoding | None = None,
    adjust_for: Callable[[Encoding], Adjust | None] = lambda _: None,
) -> Trained:
    """Train runs that share their seed and their noise on counts, and so their encoding, unless one is given."""
    plan, streams = plans[0], streams_for(_COUNTS_SEED + plans[0].seed)
    if encoding is None:
        noise = private_encoding.Noise(
            plan.noise_on(NUMBERS), plan.noise_on(CATEGORIES), plan.threshold_delta, streams.normal
        )
        found = private_encoding.find(rows.one_row_each(streams.uniform), noise, rows.fewest_rows)
        encoding = with_aliases(found, rows.labels_of_codes)
    constraint = plan.setting.constraint
    examples = rows.examples(encoding, constraint.column if constraint else None)
    layout = Layout(examples.inputs.size, plan.setting.network)
    plans = [replace(each, averages_weights=True) for each in plans]
    weights = fitting.train(examples, plans, device, on_progress, streams_for, adjust_for(encoding))

    if not constraint and (on_scores := plan.noise_on(SCORES)):  # it would move the cut-off that was trained for
        row_weights, bound = weights_of(rows.people, len(rows.labels), on_scores)
        added = bound * on_scores * streams.normal((2, len(SCORE_CENTRES)))
        for run, logits in zip(weights, fitting.logits_of(layout, weights, examples.inputs, device), strict=True):
            slope, shift = slope_and_shift(histogram(logits, rows.labels, row_weights) + added, bound * on_scores)
            run[layout.head :] *= slope
            run[-1] += shift
    return Trained(encoding, layout, fitting.scored(layout, weights, encode(encoding, rows.to_score), device))
