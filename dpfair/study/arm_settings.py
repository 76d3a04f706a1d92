"""The settings of the study's three arms, and of the stops on the dashboard's sliders."""

from dataclasses import replace
from enum import StrEnum
from itertools import product

from dpfair.data.dataset import DatasetInfo
from dpfair.settings.network import default_network
from dpfair.settings.privacy import default_privacy
from dpfair.settings.training import Setting
from dpfair.store.records import Study

STUDY_RUNS = 10

EPSILON_STOPS = (0.1, 0.5, 1.0, 2.0, 5.0, 10.0)
NOISE_STOPS = (0.5, 0.75, 1.0, 2.0, 4.0, 8.0)
CLIP_STOPS = (0.01, 0.1, 1.0, 10.0)


class Role(StrEnum):
    """The part that an arm plays. The values are keys in JSON and in page addresses, so they never change."""

    BASELINE = "baseline"
    """The best network without privacy."""
    BASELINE_DP = "baseline_dp"
    """That network with DP-SGD added."""
    TUNED_DP = "tuned_dp"
    """The best network with DP-SGD."""
    SELECTED = "selected"
    """The setting that the user chose."""


STUDY_ROLES = (Role.BASELINE, Role.BASELINE_DP, Role.TUNED_DP)
ARM_NAMES = {
    Role.BASELINE: "Baseline",
    Role.BASELINE_DP: "Baseline + DP",
    Role.TUNED_DP: "Tuned DP",
    Role.SELECTED: "Your setting",
}


def baseline_setting(info: DatasetInfo, study: Study | None, with_sensitive: bool = True) -> Setting:
    """Return the study's winner without privacy or, with no study, the default network."""
    if study:
        return study.winner(private=False, with_sensitive=with_sensitive)
    return Setting(replace(default_network(info.train_rows), learning_rate=0.001), None, with_sensitive)


def private_setting(info: DatasetInfo, study: Study | None, with_sensitive: bool = True) -> Setting:
    """Return the study's winner with privacy or, with no study, the default network at the default budget."""
    if study:
        return study.winner(private=True, with_sensitive=with_sensitive)
    return Setting(default_network(info.train_rows), default_privacy(info.train_rows), with_sensitive)


def study_settings(study: Study, with_sensitive: bool = True) -> dict[Role, Setting]:
    """Return the settings of the study's three arms."""
    baseline = study.winner(private=False, with_sensitive=with_sensitive)
    tuned = study.winner(private=True, with_sensitive=with_sensitive)
    baseline_with_dp = replace(baseline, privacy=tuned.privacy).with_privacy(clip_norm=1)
    return {Role.BASELINE: baseline, Role.BASELINE_DP: baseline_with_dp, Role.TUNED_DP: tuned}


def beyond_the_grid(tuned: Setting) -> Setting:
    """Return Tuned DP with more epochs, a larger batch and a larger clip norm than the study's grid allows.

    No search chose these values. They ship to show how much of each finding is owed to the grid.
    """
    return tuned.with_model(epochs=40, batch_size=2048, learning_rate=0.02).with_privacy(clip_norm=3)


def at_epsilon(setting: Setting, epsilon: float) -> Setting:
    return setting.with_privacy(target_epsilon=epsilon, noise_multiplier=None)


def at_noise(setting: Setting, noise: float) -> Setting:
    return setting.with_privacy(target_epsilon=None, noise_multiplier=noise)


def epsilon_stops(setting: Setting) -> list[Setting]:
    """Return a private setting at each stop of the ε slider."""
    return [at_epsilon(setting, epsilon) for epsilon in EPSILON_STOPS]


def noise_by_clip_stops(setting: Setting) -> list[Setting]:
    """Return a private setting at each pair of stops of the noise and the clip sliders."""
    return [at_noise(setting, noise).with_privacy(clip_norm=clip) for noise, clip in product(NOISE_STOPS, CLIP_STOPS)]


def slider_stops(setting: Setting) -> list[Setting]:
    """Return a private setting at every position of the sidebar's sliders, and with privacy switched off."""
    by_epsilon = [stop.with_privacy(clip_norm=clip) for stop, clip in product(epsilon_stops(setting), CLIP_STOPS)]
    return [replace(setting, privacy=None), *by_epsilon, *noise_by_clip_stops(setting)]
