"""``dpfair.Result``, ``dpfair.Comparison`` and ``dpfair.compare``: results side by side, as tables and charts."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Literal

import altair as alt
import numpy as np
import pandas as pd
from scipy.special import expit

from dpfair.analysis import comparison, saved_request
from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import Arm, Role, TrainedArm, incumbent_arm
from dpfair.analysis.findings import Findings
from dpfair.analysis.limits import NO_LIMIT, check_limits, judge_limits
from dpfair.analysis.request import resolve_view
from dpfair.analysis.saved_request import Keywords
from dpfair.api import arguments
from dpfair.api.arguments import by_option_name, takes_options
from dpfair.charts.panels import join_panels, safe_to_save
from dpfair.data.dataset import Dataset, DatasetInfo
from dpfair.errors import ArgumentError, DataError, SettingError
from dpfair.experiment import Experiment
from dpfair.metrics import by_fairlearn
from dpfair.metrics.definitions import GAP_METRICS, HEADLINE_METRICS, LISTED_METRICS, METRICS
from dpfair.settings.option import check_choice, options_of
from dpfair.settings.view import Limits, View
from dpfair.views import as_json, checks, headline, html, parts, phrases, tables
from dpfair.workspace import Workspace

_VIEW_OPTIONS = options_of(View).values()
_CHART_WIDTH, _NARROWEST_PANEL, _FONT_SIZE = 500, 150, 13


@dataclass(frozen=True)
class Result:
    """The runs of one setting, from `train`, or your own scores, from `evaluate` or `from_scores`.

    Printed, it says where the command line or the dashboard would give other numbers for the same request.

    Attributes
    ----------
    name : str
        What tables and charts call it.
    receipt : dict or None
        What each run spent, with the keys of "privacy" in the command line's JSON. None without privacy.

    Examples
    --------
    >>> import dpfair
    >>> dpfair.train("adult", private=False).receipt is None
    True
    """

    _info: DatasetInfo = field(repr=False)
    _arm: Arm = field(repr=False)
    _study_arms: tuple[TrainedArm, ...] = field(default=(), repr=False, compare=False)
    _notes: tuple[str, ...] = field(default=(), repr=False, compare=False)
    _dataset: Dataset | None = field(default=None, repr=False, compare=False)
    """None where the dataset was given by its name, so that its rows are loaded only if they are needed."""
    _saved: Keywords = field(default_factory=dict, repr=False, compare=False)
    """Those of the saved request that it came from."""

    @property
    def name(self) -> str:
        return self._arm.name

    @property
    def receipt(self) -> dict[str, Any] | None:
        return self._arm.receipt.summary() if self._arm.receipt else None

    def scores(self) -> pd.DataFrame:
        """Return each run's score for each measured row. A trained model's scores are probabilities.

        Returns
        -------
        DataFrame
            The rows and the index of the test rows from `split`, or of every row with ``evaluate_on="all"``, and a
            column for each run that did not diverge.

        Raises
        ------
        DpfairError
            If the rows are not on this computer, or every run diverged.

        Examples
        --------
        >>> import dpfair
        >>> dpfair.train("adult").scores().shape
        (9768, 5)
        """
        scores = self._arm.scores
        if not scores:
            raise SettingError(checks.divergence(self._arm))
        dataset = self._rows()
        rows = dataset.measured_positions(self._info)
        values = expit(scores.values.astype(float)) if scores.from_dpfair else scores.values
        table = pd.DataFrame(values.T[np.argsort(rows)], index=dataset.index_of(np.sort(rows)))
        return table.rename_axis(columns="run")

    def incumbent(self) -> "Result":
        """Return your current model on the same rows, so that it can go first in `compare`, as the baseline.

        Returns
        -------
        Result

        Raises
        ------
        DpfairError
            If the dataset was loaded without ``incumbent=``.

        Examples
        --------
        >>> import dpfair
        >>> _, rows = dpfair.split("adult")
        >>> dataset = dpfair.load(rows, target="target", sensitive="sex", incumbent="education-num")
        >>> dpfair.from_scores(dataset, dpfair.split(dataset)[1]["age"]).incumbent().name
        'Current model'
        """
        arm = incumbent_arm(self._rows(), self._info) if self._info.about.incumbent else None
        if not arm:
            raise DataError("These rows have no current model. Name the column of its scores with load(incumbent=).")
        return Result(self._info, arm, _dataset=self._dataset)

    def _rows(self) -> Dataset:
        dataset = self._dataset or Workspace.from_environment().load(self._info.about.name)
        if dataset.info.test_digest != self._info.test_digest:
            raise DataError(f"{self.name} was measured on other rows than those on this computer.")
        return dataset

    def __repr__(self) -> str:
        notes = "".join(f"\n  Note: {note}" for note in self._notes)
        return f"<Result {self.name}: {phrases.describe_arm(self._arm)}{notes}>"


@dataclass(frozen=True)
class Comparison:
    """Results on the same rows under one decision rule, as `compare` returns them. The first is the baseline.

    Every number is a mean over runs, and NaN where it is undefined.

    Examples
    --------
    >>> import dpfair
    >>> dpfair.compare(dpfair.train("adult", private=False), dpfair.train("adult", name="Private"))
    <Comparison on Adult: Baseline, Private>
    """

    _inner: comparison.Comparison = field(repr=False)
    _dataset: Dataset | None = field(default=None, repr=False, compare=False)
    _saved: Keywords = field(default_factory=dict, repr=False, compare=False)

    def __repr__(self) -> str:
        return f"<Comparison on {self._inner.info.about.title}: {', '.join(self._inner.metrics)}>"

    def overall(self, runs: Literal["mean", "sd", "each"] = "mean") -> pd.DataFrame:
        """Return each metric over everyone, and each gap between groups.

        Parameters
        ----------
        runs : {"mean", "sd", "each"}, default "mean"
            The mean over runs, their standard deviation, or each run's own value.

        Returns
        -------
        DataFrame
            One row for each result or, with "each", for each result and run. A gap's column ends in "_gap".

        Examples
        --------
        >>> import dpfair
        >>> dpfair.compare(dpfair.train("adult", private=False)).overall()["auc"].round(2).to_dict()
        {'Baseline': 0.91}
        """
        check_choice("runs=", runs, ("mean", "sd", "each"))
        keys = [*self._metrics, *GAP_METRICS]
        if runs != "mean":
            tables = {
                name: pd.DataFrame({key: arm.per_run(key) for key in keys}) for name, arm in self._inner.metrics.items()
            }
            each = pd.concat(tables, names=["arm", "run"])
            return each if runs == "each" else each.groupby("arm", sort=False).std()
        means = {name: [arm.mean(key) for key in keys] for name, arm in self._inner.metrics.items()}
        return pd.DataFrame.from_dict(means, orient="index", columns=keys).rename_axis("arm")

    def groups(self) -> pd.DataFrame:
        """Return every metric for every group.

        Returns
        -------
        DataFrame
            One row for each "arm", "metric" and "group", with the group's size "n", the "count" of rows behind the
            value and whether that is enough to be "counted" in a gap, the mean "value", its "sd" over runs, and its
            95% interval from "low" to "high".

        Examples
        --------
        >>> import dpfair
        >>> table = dpfair.compare(dpfair.train("adult"), group_by="sex").groups()
        >>> table.query("metric == 'fnr'")["group"].tolist()
        ['Female', 'Male']
        """
        return self._inner.groups(self._metrics)

    def impact_ratios(self) -> pd.DataFrame:
        """Hold each group's share of favourable decisions against a reference group's, and against four fifths.

        That line is a screening rule, and not a legal finding.

        Returns
        -------
        DataFrame
            One row for each "arm" and "group", with its size "n", whether it is "counted" and is the "reference", its
            "favourable_rate", its "impact_ratio" with a 95% interval from "impact_ratio_low" to "impact_ratio_high",
            and "four_fifths": "below", "above" or "unclear".

        Examples
        --------
        >>> import dpfair
        >>> table = dpfair.compare(dpfair.train("adult"), group_by="sex", approve=0.3).impact_ratios()
        >>> table["four_fifths"].tolist()
        ['below', 'above']
        """
        return self._inner.ratio_table()

    def group_changes(self, name: str | None = None) -> pd.DataFrame:
        """Return each group's own change from the baseline, in accuracy, its error rates and its selection rate.

        Parameters
        ----------
        name : str, optional
            The result to compare with the baseline; by default, the last.

        Returns
        -------
        DataFrame
            One row for each "group" and "metric" with rows enough: its value "before" and "after", the "change", an
            interval from "low" to "high" that holds for all rows at once, and whether the change is "clear".

        Raises
        ------
        DpfairError
            If there is only one result, or none of that name.

        Examples
        --------
        >>> import dpfair
        >>> both = [dpfair.train("adult", private=private, evaluate_on="all") for private in (False, True)]
        >>> dpfair.compare(both, group_by="sex").group_changes().shape
        (8, 8)
        """
        return tables.changes_frame(self._findings(name))

    def verdicts(self, name: str | None = None) -> pd.DataFrame:
        """Say whether each gap is narrower or wider in one result than in the baseline.

        Parameters
        ----------
        name : str, optional
            The result to compare with the baseline; by default, the last.

        Returns
        -------
        DataFrame
            One row for each gap: its size "before" and "after", the "change" with its 95% interval from "low" to
            "high", the "verdict" ("narrower", "wider" or "unclear") and, if that is "withheld", the reason.

        Raises
        ------
        DpfairError
            If there is only one result, or none of that name.

        Examples
        --------
        >>> import dpfair
        >>> both = dpfair.compare(dpfair.train("adult", private=False), dpfair.train("adult"))
        >>> both.verdicts().loc["demographic_parity", "verdict"]
        'unclear'
        """
        verdicts = as_json.verdict_records(self._findings(name))
        return pd.DataFrame.from_dict(verdicts, orient="index").rename_axis("gap")

    @takes_options(options_of(Limits).values())
    def limits(self, name: str | None = None, **options: Any) -> pd.DataFrame:
        """Hold one result against your limits.

        Parameters
        ----------
        name : str, optional
            The result; by default, the last.
        **options

        Returns
        -------
        DataFrame
            One row for each limit: its "bound", the "value" with its 95% interval from "low" to "high", and the
            "outcome". That is "met" or "broken" when the whole interval lies on one side, and otherwise "unclear".

        Examples
        --------
        >>> import dpfair
        >>> dpfair.compare(dpfair.train("adult")).limits(min_auc=0.85, min_ratio=0.8)["outcome"].to_dict()
        {'min_auc': 'met', 'min_ratio': 'broken'}
        """
        limits = saved_request.of(
            Limits, {**self._saved, **by_option_name(self.limits, options_of(Limits).values(), options)}
        )
        if not limits.given:
            raise SettingError(NO_LIMIT)
        check_limits(self._inner.info, limits)
        table = pd.DataFrame(judge_limits(self._inner, self._arm(name), limits))
        return table.assign(outcome=table["outcome"].map(str)).set_index("limit")

    def sentences(self, name: str | None = None) -> list[str]:
        """Say in plain words what one result costs against the baseline, and who pays.

        Parameters
        ----------
        name : str, optional
            The result to compare with the baseline; by default, the last.

        Returns
        -------
        list of str
            The sentences at the top of the dashboard's Overview.

        Raises
        ------
        DpfairError
            If there is only one result, or none of that name.

        Examples
        --------
        >>> import dpfair
        >>> both = dpfair.compare(dpfair.train("adult", private=False), dpfair.train("adult", name="Private"))
        >>> both.sentences()[0]
        'Private is ... AUC goes from 0.909 to 0.906, ...'
        """
        findings = self._findings(name)
        return headline.findings_in_full(findings) + headline.rule_dependence(findings)

    def chart(self, metrics: str | Iterable[str] = HEADLINE_METRICS) -> alt.ConcatChart:
        """Draw the results group by group.

        Parameters
        ----------
        metrics : str or list of str
            Any of the metrics in `groups`; by default "fpr", "fnr", "auc" and "selection_rate".

        Returns
        -------
        altair.ConcatChart
            One panel for each metric.

        Raises
        ------
        DpfairError
            If a metric is unknown.

        Examples
        --------
        >>> import dpfair
        >>> len(dpfair.compare(dpfair.train("adult")).chart(["fpr", "fnr"]).concat)
        2
        """
        if metrics is HEADLINE_METRICS:
            metrics = self._inner.metrics_to_show(HEADLINE_METRICS)
        names = tuple(metrics) if np.iterable(metrics) and not isinstance(metrics, str) else (metrics,)
        if not names:
            raise SettingError(f"Name at least one metric to draw, from {', '.join(METRICS)}.")
        for metric in names:
            check_choice("The metric", metric, METRICS)
        chart = parts.group_chart(self._inner, tuple(map(str, names)), self._inner.grouping.names)
        panels = chart.panels(_FONT_SIZE)
        return safe_to_save(join_panels(panels, max(_NARROWEST_PANEL, _CHART_WIDTH // len(panels))))

    def metric_frame(self, name: str | None = None, run: int = 0) -> Any:
        """Hand one run over to Fairlearn.

        Parameters
        ----------
        name : str, optional
            The result; by default, the last.
        run : int, default 0
            Which of its runs.

        Returns
        -------
        fairlearn.metrics.MetricFrame
            Unlike dpfair, it reports an undefined rate as 0.

        Raises
        ------
        DpfairError
            If there is no such result or run.

        Examples
        --------
        >>> import dpfair
        >>> dpfair.compare(dpfair.train("adult"), group_by="sex").metric_frame().by_group.index.tolist()
        ['Female', 'Male']
        """
        arm = self._inner.metrics[self._arm(name).id]
        if not isinstance(run, Integral) or not -arm.scores.runs <= run < arm.scores.runs:
            raise SettingError(f"The run must be a whole number from 0 to {arm.scores.runs - 1}; got {run!r}.")
        groups = np.array(arm.grouping.names)[arm.scores.group_ids(arm.grouping)]
        return by_fairlearn.metric_frame(arm.scores.labels, arm.selected[run], arm.scores.values[run], groups)

    def report(self) -> str:
        """Write the report on every result against the baseline.

        Returns
        -------
        str
            One self-contained HTML page. Save it as UTF-8.

        Examples
        --------
        >>> import dpfair
        >>> dpfair.compare(dpfair.train("adult")).report().startswith("<!doctype html>")
        True
        """
        workspace = Workspace.from_environment()
        ledger = Experiment(workspace, workspace.worker, self._inner.info, self._dataset).ledger()
        return html.report(Answer(None, self._inner, self._inner.arms[-1], ledger=ledger))

    @property
    def _metrics(self) -> tuple[str, ...]:
        """The favourable rate is added only where it may be other than the selection rate."""
        return LISTED_METRICS if self._inner.view.terms.are_default else tuple(METRICS)

    def _arm(self, name: str | Result | None) -> Arm:
        """Return the arm of this name, or else the last."""
        arms = {arm.name: arm for arm in self._inner.arms}
        if name is None:
            return self._inner.arms[-1]
        name = name.name if isinstance(name, Result) else name
        check_choice("The result's name", name, arms)
        return arms[name]

    def _findings(self, name: str | None) -> Findings:
        if len(self._inner.arms) < 2:
            raise SettingError("A verdict needs two results: a baseline, and one to compare with it.")
        return Findings(self._inner, self._arm(name))


@takes_options(_VIEW_OPTIONS)
def compare(baseline: Result | Iterable[Result], *others: Result | Iterable[Result], **options: Any) -> Comparison:
    """Set results side by side under one decision rule. Nothing is trained.

    Results that came from a saved request follow its rule and its limits, unless others are given.

    Parameters
    ----------
    baseline : Result or list of them
        The result that the others are held against. A list, such as `evaluate` returns, stands for its results.
    *others : Result or list of them
        Any more results on the same rows. A name that is taken gets a number. If the dataset has a current model, that
        is put before the last, and so is the baseline of a single result.
    **options

    Returns
    -------
    Comparison

    Raises
    ------
    DpfairError
        If the results were measured on different rows, or every run of one diverged. Cautions, such as a model that
        selects almost nobody, are Python warnings.

    Examples
    --------
    >>> import dpfair
    >>> baseline, private = dpfair.train("adult", private=False), dpfair.train("adult", epsilon=1)
    >>> dpfair.compare(baseline, private, group_by="sex").overall().index.tolist()
    ['Baseline', 'ε 1, clip 1']
    """
    given, results = by_option_name(compare, _VIEW_OPTIONS, options), list(_each_result([baseline, *others]))
    saved = next((result._saved for result in reversed(results) if result._saved), {})
    view = saved_request.of(View, saved_request.overlaid(saved, given))
    if not results:
        raise ArgumentError("compare needs at least one result; got an empty list.")
    first = results[0]
    if first._info.about.incumbent and all(result._arm.role is not Role.INCUMBENT for result in results):
        results.insert(-1, first.incumbent())
    arms: dict[str, Arm] = {}
    for result in results:
        is_same = result._info.test_digest == first._info.test_digest
        if not (is_same or (result._dataset and first._dataset and result._dataset.has_the_rows_of(first._dataset))):
            raise DataError(
                f"{result.name} was measured on other rows than {first.name}, so they cannot be paired. To pair your "
                "own model with a trained one, score the test rows of dpfair.split, and use dpfair.from_scores."
            )
        if result._info.evaluate_on != first._info.evaluate_on:
            raise DataError(
                f"Of {first.name} and {result.name}, one was measured on the test rows and one on every row. Give "
                "each the same evaluate_on=; from_scores always takes the test rows."
            )
        if not result._arm.scores:
            raise SettingError(checks.divergence(result._arm))
        name = result.name
        while name in arms:
            name = f"{name} ({len(arms) + 1})"
        scores = result._arm.scores if is_same else replace(result._arm.scores, digest=first._info.measured_digest)
        arms[name] = replace(result._arm, name=name, id=name, scores=scores)
    same = [result for result in reversed(results) if result._info.test_digest == first._info.test_digest]
    study_arms = next((result._study_arms for result in same if result._study_arms), ())
    inner = comparison.Comparison(first._info, list(arms.values()), resolve_view(first._info, view), study_arms)
    idle = [
        f"{each.keyword}= has no effect, because {why}." for each, why in checks.without_effect(view, inner).items()
    ]
    for caution in (*idle, *checks.about_arms(inner)):
        warnings.warn(caution, stacklevel=2)
    return Comparison(inner, results[-1]._dataset, saved)


def _each_result(given: Iterable[object]) -> Iterator[Result]:
    for item in given:
        if isinstance(item, Result):
            yield item
        elif isinstance(item, list | tuple | Iterator):
            yield from _each_result(item)
        else:
            raise ArgumentError(
                f"compare takes what dpfair.train and dpfair.evaluate return; got {arguments.type_name(item)}."
            )
