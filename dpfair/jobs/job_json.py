"""Jobs as JSON, the form in which they reach the worker process and are kept to be resumed."""

from dataclasses import asdict, fields
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from dpfair.discovery import import_submodules
from dpfair.jobs import kinds
from dpfair.jobs.base import Job
from dpfair.settings.hardware import Hardware
from dpfair.settings.training import RunSpec, Setting
from dpfair.settings.view import View
from dpfair.store import stored_form
from dpfair.store.stored_form import Json

JOB_KINDS: dict[str, type[Job]] = {module.KIND.kind: module.KIND for module in import_submodules(kinds)}


def job_to_json(job: Job) -> Json:
    return {"kind": job.kind, **{field.name: _to_json(getattr(job, field.name)) for field in fields(job)}}


def job_from_json(stored: Json) -> Job:
    """Raise ``KeyError``, ``TypeError`` or ``ValueError`` for anything that is not a job of this version."""
    job_type = JOB_KINDS[stored["kind"]]
    given, types = _with_todays_fields(stored), get_type_hints(job_type)
    values = {
        field.name: _from_json(given[field.name], types[field.name])
        for field in fields(job_type)
        if field.name in given
    }
    return job_type(**values)


def _to_json(value: Any) -> Any:
    match value:
        case Setting():
            return stored_form.setting_to_json(value)
        case RunSpec():
            return stored_form.spec_to_json(value)
        case Hardware() | View():
            return asdict(value)
        case tuple():
            return [_to_json(item) for item in value]
    return value


def _from_json(value: Any, field_type: Any) -> Any:
    if value is None:
        return None
    if get_origin(field_type) is UnionType:  # ``Setting | None`` and the like
        return _from_json(value, get_args(field_type)[0])
    if get_origin(field_type) is tuple:
        return tuple(_from_json(item, get_args(field_type)[0]) for item in value)
    if field_type is Setting:
        return stored_form.setting_from_json(value)
    if field_type is RunSpec:
        return stored_form.spec_from_json(value)
    return field_type(**value) if field_type in (Hardware, View) else value


def _with_todays_fields(stored: Json) -> Json:
    """Read a job that version 0.1 kept. It gave every kind a list of "datasets", and a setting as a list of "specs"."""
    derived = {}
    if stored.get("datasets"):
        derived["dataset"] = stored["datasets"][0]
    if stored.get("specs"):
        derived["setting"] = stored["specs"][0]["setting"]
    return derived | stored
