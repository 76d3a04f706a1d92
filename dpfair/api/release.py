"""``dpfair.export``, ``dpfair.ledger`` and ``dpfair.check``: taking a model into service."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from dpfair.analysis import monitoring, saved_request
from dpfair.api import arguments
from dpfair.api.arguments import Column, Columns, by_option_name, takes_options
from dpfair.api.loading import Source, checked_source
from dpfair.api.training import open_request
from dpfair.data.dataset import Dataset
from dpfair.data.schema import parse_schema
from dpfair.engine.runs import ignore_progress
from dpfair.errors import ArgumentError
from dpfair.settings.option import options_of
from dpfair.settings.reading import ReadingOptions
from dpfair.settings.view import CHECK_OPTIONS, MAX_TOTAL_EPSILON, SCHEMA, Limits, View
from dpfair.store import files
from dpfair.training.options import SETTING_OPTIONS
from dpfair.views import checks, exports, html
from dpfair.views import monitoring as monitoring_views

File = str | os.PathLike[str]

_VIEW, _LIMITS = options_of(View), options_of(Limits).values()
_EXPORT_OPTIONS = [
    *SETTING_OPTIONS.values(),
    *(option for name, option in _VIEW.items() if name != "match_selection_rate"),
    *_LIMITS,
    MAX_TOTAL_EPSILON,
]
_CHECK_OPTIONS = [
    *_LIMITS,
    *CHECK_OPTIONS.values(),
    *options_of(ReadingOptions).values(),
]


@takes_options(_EXPORT_OPTIONS)
def export(
    dataset: Dataset | File,
    folder: File,
    *,
    schema: File | Mapping[str, Any] | None = None,
    save: File | None = None,
    **options: Any,
) -> Path:
    """Train one fresh model with noise that nobody can rebuild, write it with its card, and enter it in the ledger.

    Parameters
    ----------
    dataset : Dataset, str or path
        As for `train`.
    folder : path
        A new or empty folder.
    schema : path or dict, optional
        Public ranges and categories, as in ``{"age": {"low": 17, "high": 90}, "job": ["clerk", "cook"]}``.
    save : path, optional
        A .toml file to write the whole request to. A schema must then be a path.
    **options

    Returns
    -------
    Path
        The folder.

    Raises
    ------
    DpfairError
        If the folder holds something, or the export would pass ``max_total_epsilon``. Cautions are Python warnings.

    Examples
    --------
    >>> import dpfair, tempfile
    >>> folder = dpfair.export("adult", tempfile.mkdtemp(), epsilon=1, epochs=1)
    >>> (folder / "MODEL_CARD.md").is_file()
    True
    """
    experiment, keywords, _ = open_request(export, _EXPORT_OPTIONS, dataset, options)
    experiment.cache.require_writable("exporting")
    schema = keywords.get(SCHEMA.keyword) if schema is None else schema
    if isinstance(schema, Mapping) and save:
        raise ArgumentError("A saved request names its schema's file, so give schema= a path.")
    if save:
        experiment.save({**keywords, SCHEMA.keyword: schema and str(schema)}, Path(save))
    public = (
        dict(schema) if isinstance(schema, Mapping) else parse_schema(Path(schema).read_bytes()) if schema else None
    )
    request = replace(saved_request.request_of(experiment.name, keywords), evaluate_on="test")
    prepared = experiment.prepare_export(request, public, Path(folder))
    for warning in (*[exports.CANNOT_MATCH] * request.view.matches_baseline, *prepared.warnings):
        warnings.warn(warning, stacklevel=2)
    prepared.job.write(experiment.cache, experiment.rows, ignore_progress)
    for warning in prepared.later_warnings(prepared.record_in(experiment.ledger())):
        warnings.warn(warning, stacklevel=2)
    return Path(folder)


def ledger(dataset: Dataset | File) -> dict[str, Any]:
    """List every model that was exported from these rows, under any name, and the ε that they spend together.

    Parameters
    ----------
    dataset : Dataset, str or path
        As for `train`.

    Returns
    -------
    dict
        With the keys of ``dpfair ledger --json``. "epsilon" is infinite if an export had no privacy.

    Examples
    --------
    >>> import dpfair
    >>> dpfair.ledger("lsac")["exports"]
    []
    """
    return exports.ledger_json(open_request(ledger, (), dataset, {})[0].ledger())


@takes_options(_CHECK_OPTIONS)
def check(
    folder: File,
    rows: Source,
    *,
    target: Column | None = None,
    positive: object = None,
    sensitive: Columns = (),
    bands: Mapping[Any, Sequence[float]] | None = None,
    missing: object = (),
    report: File | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Run an exported model on new rows, and hold it against its card and its limits.

    Parameters
    ----------
    folder : path
        What `export` wrote. No code in it is executed.
    rows : path or DataFrame
        With or without their outcomes.
    target, positive, sensitive, bands, missing : optional
        As for `load`. Like the other options, they are by default those of the export.
    report : path, optional
        An HTML file to write a report to.
    **options

    Returns
    -------
    dict
        With the keys of ``dpfair check --json``, such as "groups", "limits" and "shifted_inputs".

    Raises
    ------
    DpfairError
        If a file in the folder is missing or has changed, or the rows lack an input.

    Examples
    --------
    >>> import dpfair, tempfile
    >>> folder = dpfair.export("adult", tempfile.mkdtemp(), epsilon=1, epochs=1)
    >>> rows, _ = dpfair.split("adult")
    >>> dpfair.check(folder, rows.assign(age=rows["age"] + 20))["shifted_inputs"]
    ['age']
    """
    cuts = arguments.by_column("bands", bands, example='{"age": [30, 50]}')
    given = by_option_name(check, _CHECK_OPTIONS, options) | {
        "target": None if target is None else str(target),
        "positive": arguments.values("positive", positive),
        "sensitive": arguments.values("sensitive", sensitive),
        "bands": {column: arguments.cut_points(column, points) for column, points in cuts.items()},
        "missing": arguments.missing_marks(missing),
    }
    source = checked_source(rows)
    given = {keyword: value for keyword, value in given.items() if value not in (None, ())}
    checked = monitoring.check(Path(folder), source if isinstance(source, pd.DataFrame) else Path(source), given)
    for caution in checks.all_cautions(checked.answer.comparison):
        warnings.warn(caution, stacklevel=2)
    if report:
        page = html.report(checked.answer, monitoring_views.report(checked))
        files.replace_users_file(Path(report), page.encode())
    return monitoring_views.record(checked)
