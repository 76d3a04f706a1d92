"""The Data page's forms, which add a user's file as a dataset and edit its name, groups and decisions."""

import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

import pandas as pd
import streamlit as st

from dpfair import text
from dpfair.data.dataset import About, GroupRule, Labels
from dpfair.data.matching import MISSING, Matcher
from dpfair.data.tables import column, groups, importing
from dpfair.data.tables.advice import CONTROLS, IF_BLANK
from dpfair.data.tables.column import ColumnType
from dpfair.data.tables.formats import sheet_names
from dpfair.data.tables.recipe import Recipe
from dpfair.data.tables.scores import MOST_DECISIONS
from dpfair.data.tables.table import Table
from dpfair.data.tables.target import TRUTH, guess_positive
from dpfair.errors import Front
from dpfair.settings.option import Option, options_of
from dpfair.settings.reading import ReadingOptions
from dpfair.settings.view import LONGEST_DECISION_NAME, NEGATIVE, POSITIVE
from dpfair.text import for_markdown
from dpfair.ui import frame, render, state, widgets
from dpfair.ui.address import NAMING
from dpfair.ui.context import Viewer
from dpfair.views import phrases
from dpfair.views.blocks import Note, Notice, Statement

_OPENED, _WITH_TEST, _SHEETS = "opened upload", "upload with its test file", "sheets of the upload"
_MOST_TARGET_VALUES = 50

_OPEN = "dataset being edited"


def upload_form(viewer: Viewer) -> None:
    file = st.file_uploader(
        "A table of people, or of counts to audit: CSV (also zipped), Excel, Parquet, Stata, SAS, SPSS and others",
        help="It stays on this computer, in a folder that only you can read.",
    )
    if not file:
        _forget_rows()
        return
    opened = _open_once(file, _ask_reading_options(file))
    render.draw(viewer, Note(" ".join(opened.table.detected)))
    st.dataframe(opened.table.cells(rows=5), hide_index=True)

    key = f"{file.file_id}-{list(opened.table.types)}"  # another sheet or separator gives other columns
    recipe = _ask_recipe(opened.table, key)
    if not recipe:
        st.caption("Choose the columns above, and the value that means yes.")
        return
    recipe = replace(recipe, person=_ask_person(opened.table, key))
    if not recipe.scores:
        opened, recipe = _ask_test_rows(opened, recipe, key)
    in_file = {name: column.value_labels for name, column in opened.table.columns.items()}
    cuts, labels = _ask_groups(importing.sensitive_columns(opened, recipe), in_file, key)
    labels |= _ask_grades(opened.table, recipe, key)
    stated = {name: dict(named.items() - in_file[name].items()) for name, named in labels.items()}
    recipe = replace(recipe, bands=cuts, labels={name: named for name, named in stated.items() if named})
    imported = importing.import_table(opened, recipe)
    dataset = imported.dataset
    if earlier := viewer.workspace.earlier_copy(dataset, under_any_name=True):
        dataset, key = imported.keeping_choices_of(earlier), f"{key}-{earlier.about.name}"
        imported = replace(imported, dataset=dataset)
        render.draw(viewer, Notice([phrases.already_kept(dataset.info)]))
    title = st.text_input("Name", dataset.about.title, max_chars=60, **_kept("name", key)).strip() or "My table"
    dataset = importing.titled(dataset, title)
    info = dataset.info
    dataset = replace(dataset, about=_ask_decisions(info.about, info.has_outcome, key))
    of_people = f" of {info.people[0]:,} people" if info.about.person else ""
    summary = f"{info.rows:,} rows{of_people} in {len(info.groups)} groups. {phrases.what_is_predicted(info)}."
    render.draw(viewer, Statement([summary]), Notice(imported.warnings(Front.PAGE)))
    if viewer.workspace.would_change_incumbent(dataset):
        render.draw(viewer, Notice([phrases.OTHER_INCUMBENT]))
    if st.button("Add this dataset", type="primary"):
        state.select_dataset(viewer.workspace.add_dataset(dataset).about.name)
        state.choose(data_tab=None)
        _forget_rows()
        frame.go_to(frame.Page.OVERVIEW)


def _forget_rows() -> None:
    for name in (_OPENED, _WITH_TEST):
        st.session_state.pop(name, None)


def _open_once(file: Any, reading: ReadingOptions) -> importing.OpenedTable:
    """Read an upload, unless the same file was read in the same way for the last drawing of the page."""
    opened: importing.OpenedTable
    request, opened = st.session_state.get(_OPENED, (None, None))
    if request != (file.file_id, reading):
        with st.spinner("Reading…"):
            opened = importing.open_table(importing.Upload(file.name, file.getvalue()), reading)
        st.session_state[_OPENED] = (file.file_id, reading), opened
    return opened


def _ask_reading_options(file: Any) -> ReadingOptions:
    options = dict(options_of(ReadingOptions))
    sheet_option, sheets = options.pop("sheet"), _sheets_once(file)
    with st.container(horizontal=True):
        sheet = st.selectbox(sheet_option.label, sheets, index=None, placeholder="Detect") if len(sheets) > 1 else None
        missing = st.multiselect(
            CONTROLS["missing"],
            [],
            accept_new_options=True,
            placeholder="Type a code with its column, such as age:99, or a word such as Exempt",
            help="Without a column, a value is missing in every column. Empty cells and NA already are.",
        )
    with st.expander("Reading options"):
        places = [*st.columns(3), *st.columns(len(options) - 3)]
        values = {name: _ask_option(place, options[name]) for name, place in zip(options, places, strict=True)}
        st.caption(
            "For an exported model's ε to cover how the file is read, set these yourself and export with a schema."
        )
    return ReadingOptions(**values, sheet=sheet, missing=tuple(missing))


def _sheets_once(file: Any) -> list[str]:
    if st.session_state.get(_SHEETS, [None])[0] != file.file_id:
        st.session_state[_SHEETS] = file.file_id, sheet_names(file.getvalue())
    return list(st.session_state[_SHEETS][1])


def _ask_option(place: Any, option: Option) -> Any:
    """Return the option's value, or None to have it detected."""
    if option.choices:
        # Streamlit takes None for no selection at all, so the list holds positions.
        choices, labels = [None, *option.choices], ["Detect", *option.choices.values()]
        return choices[
            place.selectbox(option.label, range(len(labels)), format_func=labels.__getitem__, help=option.help)
        ]
    if option.limits:
        return place.number_input(option.label, *map(int, option.limits), None, placeholder="Detect", help=option.help)
    return place.text_input(option.label, placeholder="Detect", help=option.help).strip() or None


def _kept(widget: str, key: str) -> dict[str, Any]:
    """Return the options that let a widget keep its value while an error above it hides it."""
    return {"key": f"{widget}-{key}", "persist_state": "page"}


def _ask_recipe(table: Table, key: str) -> Recipe | None:
    """Draw the questions about the table's columns, and return None until enough of them are answered."""
    columns = list(table.types)
    contents = {
        "training": "Rows to train on",
        "predictions": "A model's predictions",
        "decisions": "Decisions with no known outcome",
    }
    kind = st.radio(
        "This file holds", contents, format_func=contents.__getitem__, horizontal=True, **_kept("holds", key)
    )
    left, right = st.columns(2)
    if kind == "decisions":
        return _ask_about_decisions(table, key, left, right)
    target = left.selectbox(
        "Target", columns, index=None, help="The column with the true outcome.", **_kept("target", key)
    )
    positive = _ask_positive(right, table, target, key)
    sensitive = _ask_sensitive(left, table, key)
    scores, drop, incumbent = [], [], None
    if kind == "predictions":
        scores = right.multiselect("Score columns, the baseline first", columns, **_kept("scores", key))
    else:
        drop = right.multiselect(CONTROLS["drop"], columns, **_kept("drop", key))
        incumbent = left.selectbox(
            "Your current model's score (optional)",
            columns,
            index=None,
            help="A higher score must mean yes. dpfair compares its models with this score, and never trains on it.",
            **_kept("incumbent", key),
        )
    about_rows = _ask_about_rows(table, key, may_be_counts=kind == "predictions") if scores or incumbent else {}
    types = _ask_types(table, f"types-{key}")
    if not target or not sensitive or (kind == "predictions" and not scores):
        return None
    if not positive and len(table.values(target)) > 1:
        return None
    return Recipe(
        target, sensitive, positive, tuple(drop), types, scores=tuple(scores), incumbent=incumbent, **about_rows
    )


def _ask_about_decisions(table: Table, key: str, left: Any, right: Any) -> Recipe | None:
    scores = left.multiselect("Columns of decisions or scores", list(table.types), **_kept("decisions", key))
    has_codes = bool(scores) and (table.types[scores[0]] != "number" or len(table.values(scores[0])) <= MOST_DECISIONS)
    positive = _ask_positive(right, table, scores[0], key) if has_codes else ()
    sensitive = _ask_sensitive(st, table, key)
    about_rows = _ask_about_rows(table, key, may_be_counts=True)
    types = _ask_types(table, f"types-{key}")
    if not scores or not sensitive:
        return None
    return Recipe(None, sensitive, positive, types=types, scores=tuple(scores), **about_rows)


def _ask_about_rows(table: Table, key: str, may_be_counts: bool) -> dict[str, Any]:
    """Return the recipe's choices about blanks and, for an audit, about rows that stand for several people."""
    columns = {name: name for name in table.types}
    questions = {"if_blank": (IF_BLANK, "Is an error")}
    if may_be_counts:
        questions |= {"count": (columns, "One"), "out_of": (columns, "The score is not a count")}
    return {
        keyword: place.selectbox(
            CONTROLS[keyword], labels, None, labels.__getitem__, placeholder=usual, **_kept(keyword, key)
        )
        for place, (keyword, (labels, usual)) in zip(st.columns(3), questions.items(), strict=False)
    }


def _ask_person(table: Table, key: str) -> str | None:
    """An identifier that repeats is named, and is first in the list."""
    repeating = [
        name
        for name, kind in table.types.items()
        if kind == "identifier" and table.columns[name].counts.max(initial=0) > 1
    ]
    return st.selectbox(
        CONTROLS["person"],
        dict.fromkeys([*repeating, *table.types]),
        index=None,
        placeholder=f"None, although {repeating[0]} repeats" if repeating else "None: each row is another person",
        help="If a person can have several rows, ε then protects all of them together.",
        **_kept("person", key),
    )


def _ask_test_rows(opened: importing.OpenedTable, recipe: Recipe, key: str) -> tuple[importing.OpenedTable, Recipe]:
    ordered = [name for name, kind in opened.table.types.items() if kind in ("date", "number")]
    with st.expander("Measure on your own test rows (optional)"):
        file = st.file_uploader("A test file with the same columns", key=f"test-{key}")
        left, right = st.columns(2)
        name = left.selectbox("Or the later rows, by this column", ordered, index=None, **_kept("test-by", key))
        first = right.text_input("From this value on", placeholder="Such as 2024-01-01", **_kept("test-from", key))
    if file:
        request, both = st.session_state.get(_WITH_TEST, (None, None))
        if request != (file.file_id, opened):
            both = importing.with_test_rows(opened, importing.Upload(file.name, file.getvalue()))
            st.session_state[_WITH_TEST] = (file.file_id, opened), both
        opened = both
    return opened, replace(recipe, test_from=(name, first) if name and first else None)


def _ask_grades(table: Table, recipe: Recipe, key: str) -> dict[str, dict[str, str]]:
    """Return the labels for each column of scores that holds words. A number turns a grade into a score."""
    labels = {}
    for name in recipe.all_scores:
        if table.types[name] == "category" and len(table.columns[name].values) <= column.MAX_GROUPS:
            sizes = groups.categories(table.labels(name)).value_counts().drop(MISSING, errors="ignore")
            with st.expander(for_markdown(f"Give the values of {name} numbers or other names")):
                labels[name] = _ask_labels(f"Values of {name}", sizes, {}, False, f"{key}-score-{name}")
    return labels


def _ask_positive(place: Any, table: Table, column: str | None, key: str) -> tuple[str, ...]:
    values = table.values(column)[:_MOST_TARGET_VALUES] if column else []
    labels = table.columns[column].value_labels if column else {}
    guess = guess_positive(table, column) if column else []
    return tuple(
        place.multiselect(
            CONTROLS["positive"],
            values,
            [value for value in guess if value in values],
            format_func=lambda value: f"{value} ({labels[value]})" if value in labels else value,
            help="Every other value means no.",
            **_kept(f"positive-{column}-{guess}", key),
        )
    )


def _ask_sensitive(place: Any, table: Table, key: str) -> tuple[str, ...]:
    meaning = "Columns such as sex or race. Each combination of their values is a group."
    return tuple(place.multiselect("Sensitive columns", list(table.types), help=meaning, **_kept("sensitive", key)))


def _ask_types(table: Table, key: str) -> dict[str, ColumnType]:
    """Return the types that the user corrected."""
    widget_key = f"{key}-{table.types}"
    corrected: dict[str, ColumnType] = widgets.starting_value(key, widget_key, {})
    with st.expander(CONTROLS["types"]):
        edited = st.data_editor(
            pd.DataFrame((table.types | corrected).items(), columns=["Column", "Type"]),
            key=widget_key,
            column_config={"Type": st.column_config.SelectboxColumn(options=get_args(ColumnType), required=True)},
            disabled=["Column"],
            hide_index=True,
        )
        st.caption("Models do not train on identifiers or free text.")
    corrected = {name: kind for name, kind in edited.itertuples(index=False) if kind != table.types[name]}
    widgets.keep_value(key, corrected)
    return corrected


def offer_editing(viewer: Viewer, name: str) -> None:
    """The dialog is drawn on every run while it is open, since a job that starts or ends draws the page again."""
    label = "Edit name and groups"
    is_clicked = st.button(label, icon=":material/edit:", key=f"edit-{name}", disabled=viewer.workspace.read_only)
    with frame.errors_as_messages():
        if is_clicked:  # a new key drops the edits that were abandoned
            st.session_state[_OPEN] = (
                name,
                viewer.workspace.version_to_show(name).about.title,
                uuid.uuid4().hex,
            )
        edited, title, key = st.session_state.get(_OPEN, ("", "", ""))
        if edited == name and (is_clicked or f"title-{key}" in st.session_state):  # leaving the page drops that key
            _edit_dialog(viewer, name, title, key)


def _close() -> None:
    st.session_state.pop(_OPEN, None)


@st.dialog("Edit name and groups", width="medium", on_dismiss=_close)
def _edit_dialog(viewer: Viewer, name: str, first_title: str, key: str) -> None:
    with frame.errors_as_messages():
        old = viewer.workspace.load(name)
        typed = st.text_input("Name", first_title, max_chars=60, key=f"title-{key}").strip()
        ungrouped, rules = groups.ungrouped_columns(old)
        columns = {column: (ungrouped[column], rule) for column, rule in rules.items()}
        new = groups.regrouped(old, *_ask_groups(columns, old.labels_of_codes, key))
        is_regrouped = new.info.fingerprint != old.info.fingerprint
        makes_second = is_regrouped and viewer.workspace.has_results(old.info)
        if typed not in ("", first_title):
            title = typed
        else:  # the stored title, since another tab may have changed it
            title = f"{old.about.title} (new groups)" if makes_second else old.about.title
        new = replace(new, about=_ask_decisions(replace(new.about, title=title), old.info.has_outcome, key))
        render.draw(viewer, Notice([caveat for caveat in new.about.caveats if caveat not in old.about.caveats]))
        st.info(_consequence(is_regrouped, makes_second))

        is_busy = bool(viewer.workspace.worker.running())
        # The other label makes it another button, so a click that comes with the change itself saves nothing unseen.
        if st.button("Save as a second dataset" if makes_second else "Save", type="primary", disabled=is_busy):
            kept = viewer.workspace.change_dataset(old, new)
            if kept.about.name != name:
                state.select_dataset(kept.about.name)
            _close()
            st.rerun()
        if is_busy:
            st.caption("Nothing can be changed while a job is running.")


def _consequence(is_regrouped: bool, makes_second: bool) -> str:
    if not is_regrouped:
        return "The groups keep the same people, so nothing needs retraining."
    if not makes_second:
        return "These are new groups. This dataset has no results yet, so nothing is lost."
    return (
        "New groups **need retraining**, so saving makes a second dataset. The current dataset keeps its results and "
        "exports."
    )


def _ask_groups(
    columns: Mapping[str, tuple[pd.Series, GroupRule]], labels: Labels, key: str
) -> tuple[dict[str, tuple[float, ...]], dict[str, dict[str, str]]]:
    """Show each column's groups with their sizes. Return the cut points that the user changed, and all labels."""
    new_cuts, new_labels = {}, {}
    for name, (values, rule) in columns.items():
        if values.dtype == float and (cuts := _ask_cuts(name, rule.cuts, f"{key}-{name}")) != rule.cuts:
            new_cuts[name], rule = cuts, replace(rule, cuts=cuts)
        sizes = groups.divided(values, rule).value_counts()
        if len(sizes) <= column.MAX_GROUPS:
            new_labels[name] = _ask_labels(
                f"Groups by {name}", sizes, labels.get(name, {}), bool(rule.cuts), f"{key}-{name}"
            )
    return new_cuts, new_labels


def _ask_cuts(name: str, suggested: tuple[float, ...], key: str) -> tuple[float, ...]:
    as_text, widget_key = ", ".join(map(text.spelled, suggested)), f"cuts-{key}-{suggested}"
    start = widgets.starting_value(f"cuts-{key}", widget_key, as_text)
    typed = st.text_input(
        for_markdown(f"Cut {name} into bands at"),
        start,
        key=widget_key,
        placeholder="No bands: each value is a group",
        help="Numbers separated by commas, such as 30, 50. For dates, give years.",
    )
    widgets.keep_value(f"cuts-{key}", None if typed == as_text else typed)
    return groups.checked_cuts(name, groups.typed_cuts(name, typed))


def _ask_labels(heading: str, sizes: pd.Series, known: Mapping[str, str], has_bands: bool, key: str) -> dict[str, str]:
    """Return the labels with the user's changes, and without those of bands that no longer exist."""
    values = [str(value) for value in sizes.index]
    widget_key = f"labels-{key}-{sizes.to_dict()}"
    known = widgets.starting_value(f"labels-{key}", widget_key, known)
    labels = {code: label for code, label in known.items() if code in values or not has_bands}
    shown = [groups.label_of(value, labels) for value in values]
    edited = st.data_editor(
        pd.DataFrame({"value": values, "rows": sizes.to_numpy(), "label": shown}),
        key=widget_key,
        column_config={
            "value": st.column_config.TextColumn(heading),
            "rows": st.column_config.NumberColumn("Rows", format="localized"),
            "label": st.column_config.TextColumn("Shown as (editable)", help="Values with the same name become one."),
        },
        disabled=["value", "rows"],
        hide_index=True,
    )
    for value, old, new in zip(values, shown, edited["label"].fillna("").str.strip(), strict=True):
        if new != old:
            labels = {code: label for code, label in labels.items() if Matcher([code]).find(value) is None}
            labels[value] = new or value
    widgets.keep_value(f"labels-{key}", labels)
    return labels


def _predictions(outcome: str) -> dict[str, str]:
    """Return the two predictions in the file's own words, from an outcome such as "default is 1"."""
    name, _, value = outcome.rpartition(" is ")
    if TRUTH.get(value.casefold()):
        code = f" ({value})" if value.isdigit() else ""
        return {POSITIVE: f"{name}: yes{code}", NEGATIVE: f"{name}: no"}
    return {POSITIVE: outcome, NEGATIVE: f"{name} is not {value}"}


def _ask_decisions(about: About, has_outcome: bool, key: str) -> About:
    """Return the description with the favourable decision and the two names that the user gives."""
    sides = {POSITIVE: "Yes, or a high score", NEGATIVE: "No, or a low score"}
    if has_outcome:
        sides = _predictions(about.outcome)
    favourable = st.radio(
        "Which prediction is good for the person?",
        sides,
        list(sides).index(about.favourable or POSITIVE),
        format_func=lambda side: for_markdown(sides[side]),
        horizontal=True,
        key=f"favourable-{key}",
        persist_state="page",
    )
    favourable_name, unfavourable_name = (
        place.text_input(
            f"{option.label} (optional)",
            getattr(about, option.name) or "",
            LONGEST_DECISION_NAME,
            key=f"{option.name}-{key}",
            placeholder=f"Such as {example}",
            help=option.help,
            persist_state="page",
        ).strip()
        or None
        for place, option, example in zip(st.columns(2), NAMING[1:], ("approved", "declined"), strict=True)
    )
    return replace(about, favourable=favourable, favourable_name=favourable_name, unfavourable_name=unfavourable_name)
