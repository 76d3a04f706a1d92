"""The small print that stands under several tables and charts."""

from dpfair.data.dataset import DatasetInfo
from dpfair.sections import phrases
from dpfair.settings.training import Setting
from dpfair.settings.view import View
from dpfair.store.records import Study
from dpfair.study.comparison import Comparison
from dpfair.study.findings import Findings

SMALL_GROUP_MARK = "†"
OTHER_INCUMBENT = "These rows are already kept with other scores of a current model, which adding them again drops."
OUT_OF_FOLD = (
    "A run is five models, each of which scores the fifth of the rows that it did not train on; ε is that of one. "
    "Every row is thus a test row, and ε does not cover the figures. Any search chose the settings on four fifths of "
    "these rows, which flatters them slightly."
)
CONDITIONS = (
    "Each finding holds for these models, these groups and this decision rule. Another setting, grouping or "
    "threshold can give another verdict."
)


def already_kept(info: DatasetInfo) -> str:
    names = phrases.some_of([" · ".join(group) for group in info.shown_groups])
    return (
        f"These rows are already kept as “{info.about.title}”. Its results, its favourable decision and its group "
        f"names ({names}) stay as they are, unless you change them."
    )


def how_to_read_gaps(comparison: Comparison) -> str:
    over_runs = ", averaged over runs" if comparison.has_several_runs else ""
    return (
        f"A gap is the highest group's value less the lowest's{over_runs}; between rates, it is in percentage points. "
        "“Expected by chance” is the gap that sampling would show if all groups were alike. The rows behind each "
        "group's rate are in brackets."
    )


def how_to_read_changes(findings: Findings) -> str:
    if findings.before.scores.runs > 1 and findings.after.scores.runs > 1:
        luck = "Intervals allow for the luck of both rows and runs."
    else:
        luck = "Intervals allow for the luck of the rows, and not for how a single model would vary if trained again."
    return f"{luck} A change is easier to show in a large group, so a small one may lose more without being named."


def how_to_read_marks(comparison: Comparison, has_flags: bool = False, has_hollow_marks: bool = True) -> str:
    if comparison.has_several_runs:
        sentences = ["Marks are means over runs, thick lines their spread (±1 sd), thin lines 95% intervals."]
    else:
        sentences = ["Lines are 95% intervals."]
    sentences.append("Measured rows are in brackets.")
    if has_flags:
        sentences.append(
            "▲ and ▼ give a clear change, for a rate in points. It can be clear although the lines overlap, because "
            "both models are measured on the same people."
        )
    if has_hollow_marks:
        sentences.append("Hollow marks have too few rows behind them and are left out of the gaps.")
    else:
        sentences.append(
            "Groups that have the favourable outcome least often come first. Lines end at the axis's edge."
        )
    return " ".join(sentences)


def small_groups(view: View) -> str:
    """Explain the mark on a value that has too few rows behind it."""
    return f"{SMALL_GROUP_MARK} Fewer than {view.min_count} rows behind this value, so it is left out of the gaps."


def decisions(view: View) -> str:
    return f"Decisions: {view.describe()}"


def rows(info: DatasetInfo) -> str:
    """Say where the rows come from, which were measured, and what is predicted."""
    return f"{info.about.source}. {measured_on(info)}. {outcome(info)}."


def whole_table(info: DatasetInfo) -> str:
    return f"{info.about.source}. The table has {info.rows:,} rows."


def measured_on(info: DatasetInfo) -> str:
    measured = f"{info.test_rows:,} test rows of {info.rows:,}" if info.train_rows else f"all {info.rows:,} rows"
    if info.is_out_of_fold:
        models = "dpfair's models" if info.about.incumbent else "models"
        measured = f"all {info.rows:,} rows, each scored by {models} that did not train on it"
    return f"Measured on {measured}"


def outcome(info: DatasetInfo) -> str:
    return f"Predicts: {info.about.outcome}" if info.has_outcome else "No outcome is recorded"


def favourable(comparison: Comparison) -> str:
    """Say which decision is taken to be good for the person, since every ratio and every gain rests on that."""
    terms, info = comparison.view.terms, comparison.info
    if info.has_outcome:
        who = f"“{info.about.outcome}” is {'' if terms.favours_positive else 'not '}predicted"
    elif comparison.holds_decisions_alone:
        is_yes = terms.favours_positive or all(arm.favoured for arm in comparison.arms)
        who = f"the recorded decision is a {'yes' if is_yes else 'no'}"
    else:
        who = f"the score is {'high' if terms.favours_positive else 'low'}"
    return f"A person is {terms.favourable} when {who}, and that is taken to be good for them."


def sensitive_inputs(info: DatasetInfo, setting: Setting) -> str:
    """Say whether a model needs a person's group when it decides."""
    inputs = [column for column in info.sensitive if setting.with_sensitive and column in info.columns]
    if not inputs:
        return "No sensitive column is among the model's inputs, though other columns may stand in for one."
    return (
        f"The model's inputs include {' and '.join(inputs)}, so it needs each person's group when it decides. In some "
        "settings, such as lending, the law may forbid that."
    )


def search(info: DatasetInfo, study: Study) -> str:
    """Say which search chose a study's settings."""
    same_rows = study.tuned_fingerprint == info.fingerprint
    where = "these training rows" if same_rows else f"other rows ({study.tuned_on})"
    return f"The settings come from the {study.depth} search of {len(study.trials):,} configurations, on {where}."
