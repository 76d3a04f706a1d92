"""The settings that the dashboard and the study are made of."""

from collections.abc import Iterable
from dataclasses import fields, replace
from itertools import product
from typing import Any

from dpfair.data.dataset import DatasetInfo
from dpfair.errors import SettingError
from dpfair.specs import Privacy, RunSpec, Setting, default_network, default_privacy
from dpfair.store.records import Study

BASELINE, BASELINE_DP, TUNED_DP, YOURS = "Baseline", "Baseline + DP", "Tuned DP", "Your setting"
ARM_KEYS = {BASELINE: "baseline", BASELINE_DP: "baseline_dp", TUNED_DP: "tuned_dp"}
STUDY_RUNS = 10

EPSILON_STOPS = (0.1, 0.5, 1.0, 2.0, 5.0, 10.0)
NOISE_STOPS = (0.5, 0.75, 1.0, 2.0, 4.0, 8.0)
CLIP_STOPS = (0.01, 0.1, 1.0, 10.0)


def specs(settings: Iterable[Setting], runs: int) -> list[RunSpec]:
    return [RunSpec(setting, seed) for setting in settings for seed in range(runs)]


def baseline(info: DatasetInfo, study: Study | None, with_protected: bool = True) -> Setting:
    if study:
        return study.winner(False, with_protected)
    return Setting(replace(default_network(info.train_rows), learning_rate=0.001), None, with_protected)


def default_setting(info: DatasetInfo, study: Study | None, with_protected: bool = True) -> Setting:
    """Where Your setting starts from: Tuned DP, or without a study the default network at ε = 5."""
    if info.kind == "predictions":
        raise SettingError(f"{info.about.title} holds predictions, so there is nothing to train. Evaluate it instead.")
    if study:
        return study.winner(True, with_protected)
    return Setting(default_network(info.train_rows), default_privacy(info.train_rows), with_protected)


def changed(start: Setting, *, private: bool = True, engine: str = "stacked", **changes: Any) -> Setting:
    """``start`` with some fields of its ``Privacy`` and ``Network`` changed. None changes nothing."""
    changes = {field: value for field, value in changes.items() if value is not None}
    privacy = {field.name: changes.pop(field.name) for field in fields(Privacy) if field.name in changes}
    if privacy and not private:
        raise SettingError("Without privacy there is no ε, σ, δ or clipping to set. Leave out one or the other.")
    if "noise_multiplier" in privacy:
        privacy.setdefault("target_epsilon", None)
    setting = start.with_network(**changes).with_privacy(**privacy)
    return replace(setting, privacy=setting.privacy if private else None, engine=engine)


def study_arms(study: Study, with_protected: bool = True) -> dict[str, Setting]:
    plain, tuned = study.winner(False, with_protected), study.winner(True, with_protected)
    bolted_on = replace(plain, privacy=tuned.privacy).with_privacy(clip_norm=1)
    return {BASELINE: plain, BASELINE_DP: bolted_on, TUNED_DP: tuned}


def at_epsilon(setting: Setting, epsilon: float) -> Setting:
    return setting.with_privacy(target_epsilon=epsilon, noise_multiplier=None)


def at_noise(setting: Setting, noise: float) -> Setting:
    return setting.with_privacy(target_epsilon=None, noise_multiplier=noise)


def slider_stops(private: Setting) -> list[Setting]:
    """This setting at every position of the sidebar's sliders."""
    amounts = [at_epsilon(private, e) for e in EPSILON_STOPS] + [at_noise(private, s) for s in NOISE_STOPS]
    stops = [amount.with_privacy(clip_norm=clip) for amount, clip in product(amounts, CLIP_STOPS)]
    return [replace(private, privacy=None), *stops]
