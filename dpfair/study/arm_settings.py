"""The settings of the study's three arms, and of the stops on the dashboard's sliders."""

from dataclasses import replace
from enum import StrEnum
from itertools import product

from dpfair.data.dataset import DatasetInfo
from dpfair.data.splits import PARTS
from dpfair.models.kinds.boosted_trees import BoostedTrees
from dpfair.settings.network import default_network
from dpfair.settings.presets import IMPROVED, IMPROVED_CLIP, STUDY, improved_network
from dpfair.settings.privacy import default_privacy
from dpfair.settings.training import DEFAULT_RUNS, RunSpec, Setting, run_specs
from dpfair.store.records import Study

STUDY_RUNS = 10
SAME_BUDGET = 1.011
"""How much more one arm may spend than another at the same ε, since each spends 99% to 100% of its budget."""

EPSILON_STOPS = (0.1, 0.5, 1.0, 2.0, 5.0, 10.0)
NOISE_STOPS = (0.5, 0.75, 1.0, 2.0, 4.0, 8.0)
CLIP_STOPS = {STUDY: (0.01, 0.1, 1.0, 10.0), IMPROVED: (1.0, IMPROVED_CLIP, 32.0)}


class Role(StrEnum):
    """The part that an arm plays. The values are keys in JSON and in page addresses, so they never change."""

    BASELINE = "baseline"
    """The best network without privacy."""
    BASELINE_DP = "baseline_dp"
    """That network with DP-SGD added."""
    TUNED_DP = "tuned_dp"
    """The best network with DP-SGD."""
    BOOSTED_TREES = "boosted_trees"
    """A strong model without privacy, so that a weak Baseline cannot make privacy look cheap."""
    INCUMBENT = "incumbent"
    """The model that the user runs now, known by its score for each row."""
    UNCONSTRAINED = "unconstrained"
    """The user's setting without its constraint."""
    SELECTED = "selected"
    """The setting that the user chose."""


STUDY_ROLES = (Role.BASELINE, Role.BASELINE_DP, Role.TUNED_DP)
ARM_NAMES = {
    Role.BASELINE: "Baseline",
    Role.BASELINE_DP: "Baseline + DP",
    Role.TUNED_DP: "Tuned DP",
    Role.BOOSTED_TREES: "Boosted trees",
    Role.INCUMBENT: "Current model",
    Role.UNCONSTRAINED: "Without the constraint",
    Role.SELECTED: "Your setting",
}
"""The study's names, which the Study page, the command line and Python use."""
PLAIN_NAMES = {
    Role.BASELINE: "Model without privacy",
    Role.BASELINE_DP: "Untuned private model",
    Role.TUNED_DP: "Default private model",
    Role.BOOSTED_TREES: "Boosted trees",
    Role.INCUMBENT: "Current model",
    Role.UNCONSTRAINED: "Unconstrained model",
}
"""The names for a reader who does not know the study, on the other pages and in the report."""


def plain_name_of_selected(setting: Setting) -> str:
    if setting.constraint:
        return "Constrained model"
    return "Private model" if setting.privacy else "Chosen model"


def runs_of(role: Role, preset: str, is_out_of_fold: bool = False) -> int:
    """Return how many runs an arm of a study has. Those of the trees differ little.

    On every row a run is five models, so only the pair that the Overview compares keeps all its runs, and only under
    the study's preset, whose runs differ most.
    """
    is_main_pair = preset == STUDY and role in (Role.BASELINE, Role.TUNED_DP)
    return DEFAULT_RUNS if role is Role.BOOSTED_TREES or (is_out_of_fold and not is_main_pair) else STUDY_RUNS


def improved_setting(train_rows: int, private: bool, with_sensitive: bool = True) -> Setting:
    """Return the improved preset's default, which needs no search."""
    privacy = replace(default_privacy(train_rows), clip_norm=IMPROVED_CLIP) if private else None
    return Setting(improved_network(train_rows, private), privacy, with_sensitive, preset=IMPROVED)


def baseline_setting(
    info: DatasetInfo, study: Study | None, with_sensitive: bool = True, preset: str = STUDY
) -> Setting:
    """Return the study's winner without privacy or, with no study, the preset's default network."""
    if study:
        return study.winner(private=False, with_sensitive=with_sensitive)
    if preset == IMPROVED:
        return improved_setting(info.train_rows, False, with_sensitive)
    return Setting(replace(default_network(info.train_rows), learning_rate=0.001), None, with_sensitive)


def private_setting(
    info: DatasetInfo, study: Study | None, with_sensitive: bool = True, preset: str = STUDY
) -> Setting:
    """Return the study's winner with privacy or, with no study, the preset's default at the default budget."""
    if study:
        return study.winner(private=True, with_sensitive=with_sensitive)
    if preset == IMPROVED:
        return improved_setting(info.train_rows, True, with_sensitive)
    return Setting(default_network(info.train_rows), default_privacy(info.train_rows), with_sensitive)


def trees_setting(with_sensitive: bool) -> Setting:
    return Setting(BoostedTrees(), None, with_sensitive)


def study_settings(study: Study, with_sensitive: bool = True) -> dict[Role, Setting]:
    """Return the settings of a study's three arms. The improved preset has the trees in place of Baseline + DP."""
    baseline = study.winner(private=False, with_sensitive=with_sensitive)
    tuned = study.winner(private=True, with_sensitive=with_sensitive)
    if study.preset == IMPROVED:
        return {Role.BASELINE: baseline, Role.TUNED_DP: tuned, Role.BOOSTED_TREES: trees_setting(with_sensitive)}
    baseline_with_dp = replace(baseline, privacy=tuned.privacy).with_privacy(clip_norm=1)
    return {Role.BASELINE: baseline, Role.BASELINE_DP: baseline_with_dp, Role.TUNED_DP: tuned}


def beyond_the_grid(tuned: Setting) -> Setting:
    """Return Tuned DP with more epochs, a larger batch and a larger clip norm than the study's grid allows.

    No search chose these values. They ship to show how much of each finding is owed to the grid.
    """
    return tuned.with_model(epochs=40, batch_size=2048, learning_rate=0.02).with_privacy(clip_norm=3)


def shipped_on_every_row(study: Study) -> list[RunSpec]:
    """Return the models that ship so that every row has a score: of a study's arms, and of Tuned DP at ε 1."""
    arms = study_settings(study)
    specs = run_specs([at_epsilon(arms[Role.TUNED_DP], 1.0)], DEFAULT_RUNS, PARTS)
    for role, setting in arms.items():
        specs += run_specs([setting], runs_of(role, study.preset, is_out_of_fold=True), PARTS)
    return specs


def at_epsilon(setting: Setting, epsilon: float) -> Setting:
    return setting.with_privacy(target_epsilon=epsilon, noise_multiplier=None)


def at_noise(setting: Setting, noise: float) -> Setting:
    return setting.with_privacy(target_epsilon=None, noise_multiplier=noise)


def epsilon_stops(setting: Setting) -> list[Setting]:
    """Return a private setting at each stop of the ε slider."""
    return [at_epsilon(setting, epsilon) for epsilon in EPSILON_STOPS]


def noise_by_clip_stops(setting: Setting) -> list[Setting]:
    """Return a private setting at each pair of stops of the noise and the clip sliders."""
    pairs = product(NOISE_STOPS, CLIP_STOPS[setting.preset])
    return [at_noise(setting, noise).with_privacy(clip_norm=clip) for noise, clip in pairs]


def slider_stops(setting: Setting) -> list[Setting]:
    """Return a private setting at every position of the sidebar's sliders, and with privacy switched off.

    Under the improved preset, switching privacy off gives Baseline itself.
    """
    pairs = product(epsilon_stops(setting), CLIP_STOPS[setting.preset])
    stops = [*(stop.with_privacy(clip_norm=clip) for stop, clip in pairs), *noise_by_clip_stops(setting)]
    return stops if setting.preset == IMPROVED else [replace(setting, privacy=None), *stops]
