"""Settings and budgets as JSON: the form in which they are stored, and from which keys are hashed.

The fields that format 1 had are named here and always written. Any later field is written only when it is off its
default, so adding a field changes no key. That default must be the old behaviour, which is also what an entry without
the field is read as.
"""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, TypeVar

from dpfair.models.options import MODEL
from dpfair.models.registry import MODEL_KINDS
from dpfair.privacy.receipt import Budget
from dpfair.privacy.releases import Release
from dpfair.settings.constraint import Constraint
from dpfair.settings.network import Network
from dpfair.settings.privacy import Privacy
from dpfair.settings.training import RunSpec, Setting

Json = dict[str, Any]
B = TypeVar("B", bound=Budget)

_NETWORK_FIELDS = (
    "hidden_blocks",
    "width",
    "activation",
    "dropout",
    "optimizer",
    "learning_rate",
    "batch_size",
    "epochs",
)
_PRIVACY_FIELDS = ("target_epsilon", "noise_multiplier", "clip_norm", "delta", "clipping")


def _later_fields(value: Any, first_fields: tuple[str, ...]) -> Json:
    """Return the fields of a dataclass that came after ``first_fields`` and are off their defaults."""
    return {
        field.name: getattr(value, field.name)
        for field in fields(value)
        if field.name not in first_fields and getattr(value, field.name) != field.default
    }


def _flat(value: Any, first_fields: tuple[str, ...]) -> Json:
    return {name: getattr(value, name) for name in first_fields} | _later_fields(value, first_fields)


def setting_to_json(setting: Setting) -> Json:
    stored: Json = {
        "network": None,
        "privacy": _flat(setting.privacy, _PRIVACY_FIELDS) if setting.privacy else None,
        "with_protected": setting.with_sensitive,
        "engine": setting.engine,
        **_later_fields(setting, ("model", "privacy", "with_sensitive", "engine", "constraint")),
    }
    if setting.constraint:
        stored["constraint"] = _flat(setting.constraint, ("notion", "tolerance"))
    if isinstance(setting.model, Network):
        stored["network"] = _flat(setting.model, _NETWORK_FIELDS)
    else:  # "network" stays, as null, so that a release that knows only networks takes the entry for a newer one's
        stored["model"] = {"kind": setting.model.kind, **_later_fields(setting.model, ())}
    return stored


def setting_from_json(stored: Mapping[str, Any]) -> Setting:
    """Raise ``TypeError`` or ``ValueError`` for a field or a value that this version does not know."""
    rest = dict(stored)
    network, privacy = rest.pop("network"), rest.pop("privacy")
    model = dict(rest.pop("model", None) or {"kind": Network.kind, **network})
    model_type = MODEL_KINDS[MODEL.checked(model.pop("kind"))].model_type
    with_sensitive = rest.pop("with_protected")
    if "constraint" in rest:
        rest["constraint"] = Constraint(**rest["constraint"])
    return Setting(model_type(**model), Privacy(**privacy) if privacy else None, with_sensitive, **rest)


def spec_to_json(spec: RunSpec) -> Json:
    first_fields = {"setting": setting_to_json(spec.setting), "seed": spec.seed, "fold": spec.fold}
    return first_fields | _later_fields(spec, tuple(first_fields))


def spec_from_json(stored: Mapping[str, Any]) -> RunSpec:
    return RunSpec(**{**stored, "setting": setting_from_json(stored["setting"])})


def budget_to_json(budget: Budget) -> Json:
    """A receipt is a budget too, and keeps its own fields."""
    stored = asdict(budget)
    if not budget.other_releases:
        del stored["other_releases"]
    if not budget.threshold_delta:
        del stored["threshold_delta"]
    if not stored.get("is_constrained", True):
        del stored["is_constrained"]
    return stored


def budget_from_json(stored: Mapping[str, Any], budget_type: type[B]) -> B:
    curve = tuple(map(tuple, stored["curve"]))
    other_releases = tuple(Release(**release) for release in stored.get("other_releases", ()))
    return budget_type(**{**stored, "curve": curve, "other_releases": other_releases})
