"""The commands that take a model into service: export it, count what all exports spend, and check it on new rows."""

from pathlib import Path
from typing import Annotated

import typer

from dpfair.analysis.request import Request
from dpfair.cli import data_argument, output
from dpfair.cli.data_argument import open_data, open_with_setting
from dpfair.cli.experiments import check_report_file, exit_if_broken, warn_of_idle_flags
from dpfair.cli.flags import CheckFlags, Data, DecisionFlags, Json, LimitFlags, SettingFlags
from dpfair.data.schema import parse_schema
from dpfair.errors import SettingError
from dpfair.jobs.export import draft_schema
from dpfair.settings.option import as_flags, options_of
from dpfair.settings.reading import ReadingOptions
from dpfair.settings.view import MAX_TOTAL_EPSILON, SCHEMA, Limits, View
from dpfair.store import files
from dpfair.views import checks, exports, monitoring, phrases
from dpfair.workspace import Workspace


def export(
    workspace: Workspace,
    data: Data,
    changes: SettingFlags,
    view: DecisionFlags,
    limits: LimitFlags,
    schema: Annotated[str | None, SCHEMA],
    folder: Annotated[Path | None, typer.Option("-o", "--output", help="A new or empty folder.")] = None,
    draft: Annotated[
        Path | None,
        typer.Option(
            "--draft-schema", help="Train nothing, and write a schema to edit, read from the data, to this file."
        ),
    ] = None,
) -> None:
    """Train one fresh model with noise that nobody can rebuild, and write it with its cut-off and its card."""
    if not (folder or draft or data.save) or (draft and (folder or SCHEMA.keyword in data.given)):
        raise SettingError("Give either -o FOLDER, to export a model, or --draft-schema FILE alone.")
    experiment, changes = open_with_setting(workspace, data, changes)
    cap = MAX_TOTAL_EPSILON.checked(data.keywords.get(MAX_TOTAL_EPSILON.keyword))
    request = Request(experiment.name, changes, view, limits=limits, max_total_epsilon=cap)
    warn_of_idle_flags(view)
    if draft:
        if draft.exists():
            raise SettingError(f"{draft} already exists. Name a new file, so that no edited schema is lost.")
        files.replace_users_file(draft, draft_schema(experiment.rows, experiment.setting(request)))
        output.say(f"Wrote {draft}. It was read from the data: edit it to what is public before you use it.")
    if not folder:
        return
    if data.keywords.get("match_selection_rate"):
        output.warn(exports.CANNOT_MATCH)
    prepared = experiment.prepare_export(request, parse_schema(Path(schema).read_bytes()) if schema else None, folder)
    output.warn(*prepared.warnings)
    output.run_job(workspace.worker, prepared.job)
    ledger = experiment.ledger()
    record = prepared.record_in(ledger)
    output.warn(*prepared.later_warnings(record))
    output.say(phrases.favourable_decision(prepared.stored))
    output.say(phrases.sensitive_inputs(experiment.info, prepared.job.setting))
    output.say(exports.rule_of(record))
    output.say(" ".join(exports.total(ledger)))
    output.say(f"Wrote {folder}. Read MODEL_CARD.md before you release it.")


def ledger(workspace: Workspace, data: Data, json: Json = False) -> None:
    """List every model that was exported from these rows, under any name, and the ε that they spend together."""
    found = open_data(workspace, data, keep=False).ledger()
    if json:
        output.show_json(exports.ledger_json(found))
    else:
        output.show(*exports.ledger_blocks(found, data.keywords.get(MAX_TOTAL_EPSILON.keyword)))


def check(
    folder: Annotated[Path, typer.Argument(metavar="MODEL_DIR", help="A folder that `dpfair export` wrote.")],
    file: Annotated[Path, typer.Argument(help="New rows, with or without their outcomes.")],
    options: CheckFlags,
    report: Annotated[Path | None, typer.Option("-o", "--output", help="Also write a report, as an HTML file.")] = None,
    target: Annotated[str | None, typer.Option(help="The column of outcomes, if it has another name.")] = None,
    positive: Annotated[list[str] | None, typer.Option(help="An outcome that means yes; repeats.")] = None,
    sensitive: Annotated[list[str] | None, typer.Option(help="A column that forms groups; repeats.")] = None,
    bands: Annotated[list[str] | None, typer.Option(help="Cut points, as age=30,50; repeats.")] = None,
    missing: Annotated[list[str] | None, typer.Option(help="A missing value, as age:99; repeats.")] = None,
    json: Json = False,
) -> None:
    """Run an exported model on new rows, and hold it against its card and its limits. Flags override what it saved."""
    from dpfair.analysis.monitoring import check as run_check  # loads the readers of every format

    if report:
        check_report_file(report, file, *folder.glob("*"))
    given = {keyword: value for keyword, value in options.items() if value is not None}
    words = as_flags({**options_of(Limits), **options_of(View), **options_of(ReadingOptions)}, given)
    repeated = {
        "target": [target] if target else None,
        "positive": positive,
        "sensitive": sensitive,
        "bands": bands,
        "missing": missing,
    }
    words += [word for name, values in repeated.items() for value in values or () for word in (f"--{name}", value)]
    given |= {name: tuple(values) for name, values in repeated.items() if values}
    given |= ({"target": target} if target else {}) | {"bands": data_argument.bands(bands)}
    checked = run_check(folder, file, given, ["dpfair", "check", folder.resolve().name, file.name, *words])
    if report:
        from dpfair.views import html  # loads Altair

        files.replace_users_file(report, html.report(checked.answer, monitoring.report(checked)).encode())
        output.inform(f"Wrote {report}")
    if json:
        output.warn(*checks.all_cautions(checked.answer.comparison))
        output.show_json(monitoring.record(checked))
    else:
        output.show(*monitoring.blocks(checked))
    exit_if_broken(checked.answer)
