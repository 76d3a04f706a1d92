"""Checking an exported model on new rows: its decisions by group, and the inputs that have moved since its card.

The model is run by dpfair's own copy of the loader. No code in its folder is ever executed.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import SafetensorError

from dpfair import text
from dpfair.analysis import saved_request
from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import Arm
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.request import Request, resolve_view
from dpfair.analysis.saved_request import Keywords
from dpfair.data.dataset import About, Dataset, Origin, frozen, slug
from dpfair.data.matching import POINT, key
from dpfair.data.tables import groups, importing, preparing
from dpfair.data.tables.column import ColumnType
from dpfair.data.tables.importing import OpenedTable, Upload
from dpfair.data.tables.recipe import Recipe
from dpfair.data.tables.table import Table, parse_column
from dpfair.errors import DataError, Front, SettingError
from dpfair.metrics.scores import Grouping, Scores
from dpfair.privacy.card_counts import CardCounts, Shift
from dpfair.settings.reading import ReadingOptions
from dpfair.settings.view import LONGEST_DECISION_NAME, POSITIVE, Limits, View
from dpfair.store import export_folders
from dpfair.store.export_folders import DECISION, ENCODING, SUMMARY, WEIGHTS, CutOff
from dpfair.training.load_model import Model, UnknownCategory

_FIRST_RULE = CutOff(0.5, POSITIVE, "selected", "not selected", None, False)
"""Version 0.1 exported no rule."""
_MOST_WITHOUT_OUTCOME = 0.01


@dataclass(frozen=True)
class Checked:
    answer: Answer
    model: Model
    rule: CutOff
    summary: Mapping[str, Any]
    hashes: Mapping[str, str]
    counts: CardCounts | None
    """None for an export from before cards had them."""
    on_card: Mapping[str, str | None]
    """For each group on show, its name on the card if it is listed there."""
    shifts: Sequence[Shift]


def open_model(folder: Path) -> tuple[Model, CutOff, dict[str, Any], dict[str, str]]:
    """Return an export's model, its rule, its summary and its files' hashes, or raise ``DataError``."""
    files = export_folders.read_folder(folder)
    try:
        rule = CutOff(**json.loads(files[DECISION])) if DECISION in files else _FIRST_RULE
        model, summary = Model(files[ENCODING], files[WEIGHTS]), frozen(json.loads(files.get(SUMMARY, b"{}")))
        model.scores(model.read([dict.fromkeys(column["name"] for column in model.columns)], warn=lambda _: None))
    except (ValueError, KeyError, TypeError, SafetensorError) as error:
        raise DataError(
            f"The model in {folder} is damaged ({error}). Restore the folder as it was exported."
        ) from error
    return model, rule, summary, export_folders.hashes(files)


def check(
    folder: Path,
    source: Path | Upload | pd.DataFrame,
    given: Keywords,
    command: Sequence[str] = ("dpfair", "check", "MODEL_DIR", "FILE"),
) -> Checked:
    """Run an export on a table. ``given`` overrides how the export says to read it, to group it and to judge it."""
    model, rule, summary, hashes = open_model(folder)
    saved = {keyword: value for keyword, value in summary.get("check", {}).items() if value is not None}
    if isinstance(source, pd.DataFrame):
        saved = {keyword: value for keyword, value in saved.items() if keyword not in importing.OF_FILES_ALONE}
    if "sensitive" in given:
        saved.pop("group_by", None)
    keywords = saved_request.overlaid({"missing": tuple(model.spec.get("missing", ())), **saved}, given)
    if not keywords.get("sensitive"):
        advice = {Front.COMMAND: "Name them with --sensitive.", Front.PYTHON: "Name them with sensitive=."}
        raise DataError("An earlier dpfair made this export, and did not record its sensitive columns.", advice)
    opened, doubts = importing.open_table(source, saved_request.of(ReadingOptions, keywords)), list[str]()
    table, recipe = _rows_and_recipe(opened.table, keywords, "target" in given, doubts)
    unlearned: list[Warning] = []
    values = model.read(_inputs(table, model, doubts), unlearned.append)
    rows = _dataset(replace(opened, table=table), recipe, model.logits(values))

    counts = CardCounts(**summary["counts"]) if "counts" in summary else None
    one_each = (
        rows.people.one_row_each(np.random.default_rng(0).random(rows.people.count)) if rows.people else slice(None)
    )
    shifts = counts.shifts(model.columns, [each[one_each] for each in values]) if counts else []
    unmoved = {column["name"] for column in model.columns if counts} - {shift.column for shift in shifts}
    # The test rows had rare values too, so those are news only where the column has moved.
    doubts += [str(each) for each in unlearned if not (isinstance(each, UnknownCategory) and each.column in unmoved)]
    if shifts:
        moved = text.join_with_and([text.quoted(shift.column) for shift in shifts])
        doubts.insert(0, f"The new rows clearly differ in {moved} from those that the model was tested on.")
    rows = replace(rows, about=replace(rows.about, warnings=tuple(doubts)))

    info, (_, order) = rows.info, rows.split()
    view = _view(rows, rule, keywords, is_reference_given="reference" in given)
    logits, people = rows.features.to_numpy().T[:, order], rows.people_of_scores(order)
    scores = Scores(logits, np.array(info.test_cells), info.test_digest, has_outcome=info.has_outcome, people=people)
    arm = Arm("Exported model", scores, cut_off=rule.cut_off, name_is_description=True)
    request = Request(info.about.name, view=view, limits=saved_request.of(Limits, keywords), command=tuple(command))
    grouping, public = Grouping.by(info, view.group_by), groups.public_names(rows, view.group_by, None)
    has_cards_groups = counts and (view.group_by, *map(key, info.sensitive)) == (
        saved.get("group_by"),
        *map(key, saved["sensitive"]),
    )
    on_card = {
        grouping.names[at]: counts.find(name) if counts and has_cards_groups else None
        for at, name in zip(grouping.shown_as, public, strict=True)
    }
    return Checked(
        Answer(request, Comparison(info, [arm], view), arm), model, rule, summary, hashes, counts, on_card, shifts
    )


def _has(table: Table, name: str | None) -> bool:
    with suppress(DataError):
        return name is not None and bool(len(table.columns[table.find(name)].values))
    return False


def _rows_and_recipe(table: Table, keywords: Keywords, needs_target: bool, doubts: list[str]) -> tuple[Table, Recipe]:
    """Outcomes are often known only for those who were approved, so the rows without one cannot simply be dropped."""
    recipe = Recipe.of(keywords)
    target = table.find(recipe.target) if recipe.target and (needs_target or _has(table, recipe.target)) else None
    is_blank = table.columns[target].codes < 0 if target else np.zeros(1, bool)
    if is_blank.mean() > _MOST_WITHOUT_OUTCOME:
        target = None
        doubts.append(
            f"The outcome is blank in {is_blank.sum():,} of {len(is_blank):,} rows, so only the decisions are "
            "measured. To measure the errors too, check the other rows alone."
        )
    elif is_blank.any():
        table = table.take(~is_blank)
        doubts.append(f"The check leaves out {text.counted(int(is_blank.sum()), 'row')} with no outcome.")
    sensitive = tuple(map(table.find, recipe.sensitive))

    def by_column(choices: Mapping[str, Any], among: Sequence[str | None]) -> dict[str, Any]:
        return {
            table.find(name): each for name, each in choices.items() if _has(table, name) and table.find(name) in among
        }

    person = table.find(recipe.person) if recipe.person and _has(table, recipe.person) else None
    choices = {"types": by_column(recipe.types, sensitive), "bands": by_column(recipe.bands, sensitive)}
    labels = by_column(recipe.labels, (target, *sensitive))
    return table, replace(recipe, target=target, sensitive=sensitive, person=person, labels=labels, **choices)  # type: ignore[arg-type]


def _inputs(table: Table, model: Model, doubts: list[str]) -> pd.DataFrame:
    """Read the model's columns. Where this file leaves a convention open, it is that of the training rows."""
    columns: dict[str, Any] = {}
    respelled = []
    for column in model.columns:
        name, own = column["name"], table.find(column["name"])
        if "values" in column:
            columns[name] = groups.categories(table.labels(own))
            continue
        was_date = name in model.spec["dates"] if "dates" in model.spec else table.types[own] == "date"
        kind: ColumnType = "date" if was_date and table.types[own] != "number" else "number"
        in_training = model.spec.get("conventions", {}).get(name) if was_date == (kind == "date") else None
        columns[name] = replace(table, usual={kind: table.usual.get(kind) or in_training}).numbers(own, kind)
        by_the_loader = in_training or (POINT if kind == "number" else None)
        readings = parse_column(cells := table.columns[own], kind)
        if by_the_loader and not np.array_equal(
            cells.per_row(readings.conventions[by_the_loader], np.nan), columns[name], equal_nan=True
        ):
            respelled.append(text.quoted(name))
    if respelled:
        doubts.append(
            f"The numbers or dates in {text.join_with_and(respelled)} are written another way than in training. This "
            "check allows for that, but load_model.py may misread or refuse them."
        )
    return pd.DataFrame(columns, table.lines)


def _dataset(opened: OpenedTable, recipe: Recipe, logits: np.ndarray) -> Dataset:
    table, labels, caveats = opened.table, recipe.all_labels(opened.table), list[str]()
    goal, outcome = preparing.read_outcome(table, recipe, labels, caveats)
    ungrouped, rules = pd.DataFrame(), {}
    for name in recipe.sensitive:
        ungrouped[name], rules[name] = preparing.sensitive_column(table, name, recipe)
    sensitive, names = groups.grouped(ungrouped, rules, labels)
    about = About(slug(opened.title), opened.title, opened.source, outcome, group_names=names)
    return Dataset(
        replace(about, caveats=tuple(caveats), person=recipe.person or ""),
        pd.DataFrame({"score": logits}),
        goal.labels if goal else np.zeros(len(logits), np.uint8),
        sensitive,
        "predictions" if goal else "decisions",
        origin=Origin(groups=rules),
        ungrouped=ungrouped,
        people=preparing.read_people(table, recipe.person) if recipe.person else None,
    )


def _view(rows: Dataset, rule: CutOff, keywords: Keywords, is_reference_given: bool) -> View:
    names = {"favourable_name": rule.favourable_name, "unfavourable_name": rule.unfavourable_name}
    names = {keyword: name for keyword, name in names.items() if len(name) <= LONGEST_DECISION_NAME}
    view: View = saved_request.of(View, {**keywords, **names, "threshold": rule.cut_off, "favourable": rule.favourable})
    with suppress(*[SettingError] * (not is_reference_given)):  # the export's own may not be among these rows
        return resolve_view(rows.info, view)
    return resolve_view(rows.info, replace(view, reference=None))
