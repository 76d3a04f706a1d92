"""Training under the improved preset: find the encoding, train, average, and calibrate, all within one receipt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dpfair.data import private_encoding
from dpfair.data.encoding import Encoding, RawSplit, encode, with_aliases
from dpfair.engine import calibration, fitting
from dpfair.engine.layout import Layout
from dpfair.engine.random_streams import RandomStreams
from dpfair.engine.runs import Fitted, OnProgress, RunPlan
from dpfair.privacy.releases import CATEGORIES, NUMBERS, SCORES

_COUNTS_SEED = 2**32
"""Added to a run's seed for the noise on counts, which must be independent of the noise on gradients."""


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
) -> Trained:
    """Train runs that share their seed and their noise on counts, and so their encoding, unless one is given."""
    plan, streams = plans[0], streams_for(_COUNTS_SEED + plans[0].seed)
    if encoding is None:
        noise = private_encoding.Noise(
            plan.noise_on(NUMBERS), plan.noise_on(CATEGORIES), plan.threshold_delta, streams.normal
        )
        encoding = with_aliases(private_encoding.find(rows.features, noise, rows.fewest_rows), rows.labels_of_codes)
    constraint = plan.setting.constraint
    examples = rows.examples(encoding, constraint.column if constraint else None)
    layout = Layout(examples.inputs.size, plan.setting.network)
    weights = fitting.train(examples, plans, device, on_progress, streams_for)

    if not constraint and (deviation := plan.noise_on(SCORES)):  # it would move the cut-off that was trained for
        added = deviation * streams.normal(calibration.SHAPE)
        for run, logits in zip(weights, fitting.logits_of(layout, weights, examples.inputs, device), strict=True):
            slope, shift = calibration.slope_and_shift(calibration.histogram(logits, rows.labels) + added, deviation)
            run[layout.head :] *= slope
            run[-1] += shift
    return Trained(encoding, layout, fitting.scored(layout, weights, encode(encoding, rows.to_score), device))
