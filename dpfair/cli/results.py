"""Commands that show results, training what is missing: train, study, evaluate and report."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from dpfair.cli import inputs, output
from dpfair.cli.options import (
    DataOptions,
    Force,
    HardwareOptions,
    Json,
    Runs,
    Scores,
    SettingOptions,
    ViewOptions,
    WithoutProtected,
)
from dpfair.data.dataset import DatasetInfo
from dpfair.errors import DataError, SettingError
from dpfair.jobs.plan import duration, plan
from dpfair.jobs.request import Hardware, Request
from dpfair.metrics.scores import Grouping, check_threshold
from dpfair.report import notes, tables
from dpfair.specs import DEFAULT_RUNS, RunSpec, View, checked, one_of
from dpfair.store import datasets
from dpfair.store.results import Store
from dpfair.study import arms, protocol
from dpfair.study.answer import Answer
from dpfair.study.arm_results import load_arm, prediction_arms
from dpfair.study.comparison import Comparison
from dpfair.study.comparisons import main_comparison, study_comparison
from dpfair.study.search import DEPTHS


def _check(view: View, info: DatasetInfo) -> None:
    """Before any time goes into training."""
    Grouping.by(info, view.group_by)
    if info.kind == "training":
        check_threshold(view.threshold)


def _warn(comparison: Comparison, but: Collection[str] = ()) -> None:
    for warning in comparison.warnings():
        if warning not in but:
            output.warn(f"Warning: {warning}")


def _completed(stored: Callable[[], Comparison], hardware: Hardware, forced: Sequence[RunSpec] = ()) -> Comparison:
    """Warn of what can be seen already, train what is missing, then warn of the rest."""
    _warn(before := stored())
    if specs := tuple(dict.fromkeys([*forced, *before.missing])):
        inputs.run(Request("train", (before.info.about.name,), specs, force=bool(forced), hardware=hardware))
    _warn(after := stored(), but=before.warnings())
    return after


def train(
    data: DataOptions,
    options: SettingOptions,
    view: ViewOptions,
    hardware: HardwareOptions,
    runs: Runs = DEFAULT_RUNS,
    force: Force = False,
    json: Json = False,
) -> None:
    """Show one setting's figures for each group, training the runs that are not stored."""
    runs, info, store = checked("runs", runs), inputs.info_of(data), Store.default()
    setting = inputs.setting_of(options, info)
    _check(view, info)

    def stored() -> Comparison:
        yours = load_arm(store, info, arms.YOURS, setting, runs)
        if not view.match_selection_rate:
            return Comparison(info, [yours], view)
        whole, _ = main_comparison(store, info, setting, runs, view)
        return Comparison(info, [whole.arms[0], yours], view)

    comparison = _completed(stored, hardware, arms.specs([setting], runs) if force else ())
    if json:
        output.as_json(comparison.summary(arms.YOURS))
    else:
        output.heading(comparison)
        output.arm(comparison, arms.YOURS)


def study(
    data: DataOptions,
    view: ViewOptions,
    hardware: HardwareOptions,
    search: Annotated[str, Option(help=" ".join(f"{name}: {words}" for name, words in DEPTHS.items()))] = "reuse",
    full: Annotated[bool, Option("--full", help="Retrain here: the search, the arms and every slider stop.")] = False,
    force: Force = False,
    without_protected: WithoutProtected = False,
    json: Json = False,
) -> None:
    """Compare Baseline, Baseline + DP and Tuned DP, searching and training where nothing is stored."""
    one_of("The search depth", search, DEPTHS)
    info, store = inputs.info_of(data), Store.default()
    arms.default_setting(info, None)  # refuses a table of predictions
    _check(view, info)
    if full or force or not protocol.is_stored(store, info, search):
        request = Request("study", (info.about.name,), depth=search, full=full, force=force, hardware=hardware)
        ahead = plan(request)
        output.warn(
            f"{ahead.cached:,} fits are cached and {ahead.remaining:,} remain: about {duration(ahead.seconds)}."
        )
        inputs.run(request)
    found = store.study(info)
    assert found, "the job has just stored it"
    comparison = study_comparison(store, info, found, view, not without_protected)
    answer = Answer(comparison, arms.TUNED_DP) if {arms.BASELINE, arms.TUNED_DP} <= set(comparison.measured) else None
    _warn(comparison)
    if json:
        output.as_json(
            {
                "source": info.about.source,
                "search": {"depth": found.depth, "tuned_on": found.tuned_on},
                "arms": {key: comparison.summary(name) for name, key in arms.ARM_KEYS.items()},
                "verdicts": answer.summary() if answer else {},
            }
        )
        return
    output.heading(comparison)
    output.say(f"{notes.search(info, found)}\n")
    output.table(tables.arm_table(comparison))
    if answer:
        output.answer(answer)


def evaluate(data: DataOptions, view: ViewOptions, scores: Scores = None, json: Json = False) -> None:
    """Measure any model's scores or decisions over all rows of a file, without training."""
    dataset = inputs.read_file(data, scores) if inputs.names_a_file(data) and scores else None
    if dataset is None and data.data in datasets.own_names():
        dataset = datasets.load(data.data)
    if dataset is None or dataset.kind != "predictions":
        raise DataError("Give a file, and name its column of scores or decisions with --score.")
    comparison = Comparison(dataset.info, prediction_arms(dataset), view)
    names = list(comparison.measured)
    answers = [Answer(comparison, name) for name in names[1:]]
    _warn(comparison)
    if json:
        summaries = {name: comparison.summary(name) for name in names}
        output.as_json(
            {**summaries[names[-1]], "arms": summaries, "verdicts": answers[-1].summary() if answers else {}}
        )
        return
    output.heading(comparison)
    for answer in answers:
        output.answer(answer)
    for name in names:
        output.say(name)
        output.arm(comparison, name)


def report(
    data: DataOptions,
    options: SettingOptions,
    view: ViewOptions,
    hardware: HardwareOptions,
    file: Annotated[Path, Option("-o", "--output", help="The HTML file to write.")],
    scores: Scores = None,
    runs: Runs = DEFAULT_RUNS,
    json: Json = False,
) -> None:
    """Write the Overview as one self-contained HTML file."""
    from dpfair.report import document  # loads Altair

    if not file.parent.is_dir() or file.is_dir() or (file.exists() and file.resolve() == Path(data.data).resolve()):
        raise SettingError(f"Cannot write the report to {file}. Name a new file in a folder that exists.")
    runs, info, store = checked("runs", runs), inputs.info_of(data, scores), Store.default()
    _check(view, info)

    def stored() -> Comparison:
        if info.kind == "predictions":
            return Comparison(info, prediction_arms(datasets.load(info.about.name)), view)
        whole, yours = main_comparison(store, info, inputs.setting_of(options, info), runs, view)
        return whole.only([yours])

    comparison = _completed(stored, hardware)
    document.write(comparison, file)
    output.warn(f"Wrote {file}")
    if json:
        output.as_json({"file": str(file), "arms": {arm.name: comparison.summary(arm.name) for arm in comparison.arms}})
