"""The guarantee in words: a receipt's lines, what ε leaves out, and what it allows an attacker."""

from dataclasses import dataclass

from dpfair.data.dataset import PROTECTS_A_ROW, DatasetInfo
from dpfair.privacy import risk
from dpfair.privacy.receipt import Budget, delta_warning
from dpfair.sections.blocks import Bullets, Pairs
from dpfair.settings.option import options_of
from dpfair.settings.privacy import Privacy

REPEATS = f"Some people seem to have several rows in this table. {PROTECTS_A_ROW}."
_LABELS = {
    "epsilon": "ε spent",
    "delta": "δ",
    "noise_multiplier": "Noise σ",
    "gradient_noise": "Noise on gradients",
    "count_noise": "Noise on counts",
    "clip_norm": "Clip norm",
    "clipping": "Clipping rule",
    "sample_rate": "Sample rate",
    "steps": "Steps",
    "accountant": "Accountant",
}


def receipt_lines(budget: Budget) -> Pairs:
    """Return a budget or a receipt as labelled values, with a line for each release beside DP-SGD's steps."""
    summary = budget.summary()
    lines = {
        label: f"{summary[key]:.4g}" if isinstance(summary[key], float) else str(summary[key])
        for key, label in _LABELS.items()
        if key in summary
    }
    for release in budget.other_releases:
        times = "once" if release.count == 1 else f"{release.count:,} times"
        rate = f" at sample rate {release.sample_rate:.4g}" if release.sample_rate < 1 else ""
        lines[f"Noise on {release.what}"] = f"{release.noise_multiplier:.4g}, {times}{rate}"
    if budget.threshold_delta:
        lines["Part of δ for rare categories"] = f"{budget.threshold_delta:.4g}"
    meanings = {_LABELS[key]: option.help for key, option in options_of(Privacy).items() if key in _LABELS}
    return Pairs(lines, in_one_row=not budget.other_releases, help=meanings)


def weaknesses(budget: Budget, info: DatasetInfo) -> list[str]:
    """Warn where the guarantee means less than its ε suggests."""
    found = [delta_warning(budget.delta, info.train_rows), REPEATS if info.about.has_repeats else None]
    return [warning for warning in found if warning]


def left_out_of_epsilon(*budgets: Budget) -> Bullets:
    return Bullets(list(dict.fromkeys(sentence for budget in budgets for sentence in budget.left_out)))


@dataclass(frozen=True)
class AttackBound:
    out_of_a_hundred: int
    sentence: str


def attack_bounds(budget: Budget) -> list[AttackBound]:
    """Return, for a lay reader, how often the best possible attacker is right, and how many rows it finds."""
    right = risk.out_of_a_hundred(risk.best_guess(budget))
    found = risk.out_of_a_hundred(float(risk.hit_rate(budget, false_alarms=0.01)))
    return [
        AttackBound(
            right,
            "Asked whether a row was in the training data, at even odds, the best possible attacker is "
            f"right at most {right} times in 100. A coin is right 50 times.",
        ),
        AttackBound(
            found,
            f"An attacker who wrongly picks only 1 outside row in 100 finds at most {found} in 100 of the rows "
            "that were in the data. Blind guessing finds 1.",
        ),
    ]
