"""dpfair for notebooks: load, train, compare. It shares the dashboard's cache and its numbers."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from dpfair.charts import groups
from dpfair.charts.panels import joined
from dpfair.data import tables
from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.errors import DataError, SettingError
from dpfair.jobs.request import Hardware
from dpfair.jobs.runner import Runner
from dpfair.metrics import by_fairlearn
from dpfair.metrics.definitions import GAP_METRICS, HEADLINE_METRICS, METRICS
from dpfair.report import document
from dpfair.specs import DEFAULT_RUNS, View, checked, one_of
from dpfair.store import datasets
from dpfair.store.results import Store
from dpfair.study import arms, comparison, protocol
from dpfair.study.answer import Answer
from dpfair.study.arm_results import Arm, load_arm, prediction_arms

Source = str | Path | pd.DataFrame
Names = str | Sequence[str]


@dataclass(frozen=True)
class Result:
    """The runs of one setting, or one column of your own scores. Pass it to ``compare``."""

    _info: DatasetInfo = field(repr=False)
    _arm: Arm = field(repr=False)

    @property
    def name(self) -> str:
        return self._arm.name

    @property
    def receipt(self) -> dict[str, Any] | None:
        """What each run spent; None without privacy."""
        return self._arm.receipt.summary() if self._arm.receipt else None

    def __repr__(self) -> str:
        return f"<Result {self.name}: {self._arm.describe()}>"


@dataclass(frozen=True)
class Comparison:
    """Results on the same rows. The first is the baseline; figures are means over runs, NaN if undefined."""

    _inner: comparison.Comparison = field(repr=False)

    def overall(self) -> pd.DataFrame:
        """One row a result: each metric over everyone, and each gap."""
        figures = (*METRICS, *GAP_METRICS)
        means = {name: [arm.mean(figure) for figure in figures] for name, arm in self._inner.measured.items()}
        return pd.DataFrame.from_dict(means, orient="index", columns=list(figures)).rename_axis("arm")

    def groups(self) -> pd.DataFrame:
        """One row a result, metric and group, with ``value``, its ``sd`` over runs, and ``low`` to ``high``."""
        return self._inner.groups()

    def verdicts(self, name: str | None = None) -> pd.DataFrame:
        """One row a gap: a result, by default the last, against the baseline."""
        return pd.DataFrame.from_dict(self._answer(name).summary(), orient="index").rename_axis("gap")

    def sentences(self, name: str | None = None) -> list[str]:
        """The Overview's answer in plain words."""
        answer = self._answer(name)
        return list(filter(None, [*answer.sentences(), answer.other_rule()]))

    def chart(self, metrics: Names = HEADLINE_METRICS) -> alt.ConcatChart:
        for metric in _names(metrics):
            one_of("The metric", metric, METRICS)
        panels = groups.by_group(self._inner.groups(_names(metrics)), list(self._inner.measured))
        return joined(panels, max(150, 500 // len(panels)))

    def metric_frame(self, name: str | None = None, run: int = 0) -> Any:
        """One run as a ``fairlearn.metrics.MetricFrame``, which reports an undefined rate as 0."""
        arm = self._inner.measured[self._chosen(name)]
        names = np.array(arm.grouping.names)[arm.scores.group_ids(arm.grouping)]
        return by_fairlearn.metric_frame(arm.scores.labels, arm.selected[run], arm.scores.values[run], names)

    def report(self) -> str:
        """The self-contained HTML report."""
        return document.html(self._inner)

    def _chosen(self, name: str | None) -> str:
        name = self._inner.arms[-1].name if name is None else name
        one_of("The result's name", name, self._inner.measured)
        return name

    def _answer(self, name: str | None) -> Answer:
        if len(self._inner.arms) < 2:
            raise SettingError("A verdict needs two results: a baseline, and one to compare with it.")
        return Answer(self._inner, self._chosen(name))


def load(
    source: Source,
    *,
    target: str | None = None,
    sensitive: Names = (),
    positive: object = None,
    drop: Names = (),
    types: Mapping[str, tables.ColumnType] | None = None,
    bands: Mapping[str, Sequence[float]] | None = None,
) -> Dataset:
    """A dataset by name or, with ``target`` and ``sensitive``, from a file or DataFrame. Never downloads."""
    if target is None:
        if not isinstance(source, str) or Path(source).is_file():
            raise DataError("A table needs target= and sensitive=, to say what is predicted and for whom.")
        return datasets.load(source)
    return _from_table(source, target, sensitive, positive, bands, drop=_names(drop), types=types or {})


def train(
    dataset: Dataset,
    *,
    private: bool = True,
    epsilon: float | None = None,
    noise: float | None = None,
    clip: float | None = None,
    delta: float | None = None,
    clipping: str | None = None,
    with_protected: bool = True,
    runs: int = DEFAULT_RUNS,
    name: str | None = None,
    hidden_blocks: int | None = None,
    width: int | None = None,
    activation: str | None = None,
    dropout: float | None = None,
    optimizer: str | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    epochs: int | None = None,
    engine: str = "stacked",
    jobs: int | None = None,
    device: str = "cpu",
) -> Result:
    """Train the runs that are not stored. What is left None is Tuned DP's, or Baseline's if not ``private``."""
    info, store = dataset.info, Store.default()
    runs = checked("runs", runs)
    changes: dict[str, Any] = dict(  # noqa: C408
        private=private, engine=engine, target_epsilon=epsilon, noise_multiplier=noise, clip_norm=clip, delta=delta,
        clipping=clipping, hidden_blocks=hidden_blocks, width=width, activation=activation, dropout=dropout,
        optimizer=optimizer, learning_rate=learning_rate, batch_size=batch_size, epochs=epochs,
    )  # fmt: skip
    if private:
        setting = protocol.your_setting(store, info, with_protected, **changes)
    else:
        setting = arms.changed(arms.baseline(info, protocol.stored_winners(store, info), with_protected), **changes)
    Runner(store, dataset, Hardware(jobs, None, device)).ensure_trained(arms.specs([setting], runs))
    name = name or (setting.privacy.describe() if setting.privacy else arms.BASELINE)
    return Result(info, load_arm(store, info, name, setting, runs))


def evaluate(
    source: Source,
    *,
    target: str,
    scores: Names,
    sensitive: Names,
    positive: object = None,
    bands: Mapping[str, Sequence[float]] | None = None,
) -> list[Result]:
    """One result for each column of any model's scores or decisions, over all rows, without training."""
    if not scores:
        raise DataError("Name at least one column of scores.")
    dataset = _from_table(source, target, sensitive, positive, bands, scores=_names(scores))
    return [Result(dataset.info, arm) for arm in prediction_arms(dataset)]


def compare(
    baseline: Result,
    *others: Result,
    threshold: float = View.threshold,
    match_selection_rate: bool = False,
    group_by: str | None = None,
    min_count: int = View.min_count,
) -> Comparison:
    """Results side by side under one decision rule. Nothing here trains."""
    results: dict[str, Arm] = {}
    for result in (baseline, *others):
        if result._info.test_digest != baseline._info.test_digest:
            raise DataError(f"{result.name} was measured on other rows than {baseline.name}, so they cannot be paired.")
        if not result._arm.scores:
            raise SettingError(str(result._arm.divergence))
        name = f"{result.name} ({len(results) + 1})" if result.name in results else result.name
        results[name] = replace(result._arm, name=name)
    view = View(threshold, match_selection_rate, group_by, min_count)
    inner = comparison.Comparison(baseline._info, list(results.values()), view)
    for warning in inner.warnings():
        if warning not in inner.info.about.warnings:  # loading gave those
            warnings.warn(warning, stacklevel=2)
    return Comparison(inner)


def _names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _from_table(
    source: Source,
    target: str,
    sensitive: Names,
    positive: object,
    bands: Mapping[str, Sequence[float]] | None,
    **rest: Any,
) -> Dataset:
    if isinstance(source, pd.DataFrame):
        table, title, origin = tables.table_from_frame(source), "DataFrame", "A DataFrame"
    else:
        table, title, origin = tables.read_table(Path(source)), Path(source).stem, Path(source).name
    cuts = {name: tuple(points) for name, points in (bands or {}).items()}
    recipe = tables.Recipe(target, _names(sensitive), None if positive is None else str(positive), bands=cuts, **rest)
    prepared = tables.prepare(table, recipe, title, origin)
    for warning in prepared.warnings:
        warnings.warn(warning, stacklevel=3)
    return datasets.named(prepared.dataset)
