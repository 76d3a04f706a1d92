"""Settings, receipts, runs and studies in the form in which they are stored, and the keys hashed from that form.

The fields that format 1 had are named here and always written. Any later field is written only when it is off its
default, so adding a field changes no key. That default must be the old behaviour, which is also what an entry without
the field is read as.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass, field, fields
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dpfair.data.dataset import DatasetInfo
from dpfair.data.people import ROW
from dpfair.engine.runs import Shapes
from dpfair.privacy.receipt import Budget, BudgetQuery, Receipt, Release
from dpfair.settings.setting import Constraint, Network, Privacy, RunSpec, Setting
from dpfair.training.options import MODEL, MODEL_KINDS, PRESET, PRESETS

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

ALGORITHM = 1
"""Raise this when splits, encoding, training or accounting would give another result for the same spec."""

ANY_FINGERPRINT = "[0-9a-f]" * 16
"""A glob pattern for any dataset's fingerprint."""
ANY_KEY = "[0-9a-f]" * 24
"""A glob pattern for any key."""

Arrays = dict[str, np.ndarray]

_STORED_ARM_NAMES = {"baseline": "Baseline", "baseline_dp": "Baseline + DP", "tuned_dp": "Tuned DP"}
"""The names under which format 1 stores each arm's Fairlearn metrics."""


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
    with_sensitive, preset = rest.pop("with_protected"), PRESETS[PRESET.checked(rest.get("preset", PRESET.default))]
    model_type = preset.model_type if network else model_type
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
    if budget.unit == ROW:
        del stored["unit"]
    if not stored.get("is_constrained", True):
        del stored["is_constrained"]
    return stored


def budget_from_json(stored: Mapping[str, Any], budget_type: type[B]) -> B:
    curve = tuple(map(tuple, stored["curve"]))
    other_releases = tuple(Release(**release) for release in stored.get("other_releases", ()))
    return budget_type(**{**stored, "curve": curve, "other_releases": other_releases})


def content_key(*parts: Any) -> str:
    """Return the key of any values that JSON can hold."""
    return hashlib.sha256(json.dumps([ALGORITHM, *parts], sort_keys=True).encode()).hexdigest()[:24]


def run_key(info: DatasetInfo, spec: RunSpec) -> str:
    return _run_key(info.fingerprint, info.test_digest, spec)


@lru_cache(maxsize=2**16)
def _run_key(fingerprint: str, test_digest: str, spec: RunSpec) -> str:
    return content_key(fingerprint, test_digest, spec_to_json(spec))


def budget_key(query: BudgetQuery) -> str:
    steps = query.sample_rate, query.steps, query.target_epsilon, query.noise_multiplier
    return content_key(*steps, query.delta, *map(astuple, query.other_releases), *map(astuple, query.shares))


@dataclass(frozen=True, eq=False)
class Run:
    """One trained model's scores, and what it spent."""

    spec: RunSpec
    test_digest: str
    logits: np.ndarray | None
    """Float16, for the rows of its part in (group, label) order; None if the run diverged."""
    receipt: Receipt | None
    cells: tuple[int, ...] = ()
    """For a part other than the test rows, how many of the logits are each group's negatives and positives."""
    aucs: Mapping[tuple[int, ...], np.ndarray] = field(default_factory=dict)
    """Each group's AUC on the test rows, by ``Grouping.shown_as``. Only a run from the index comes with them."""
    people: np.ndarray | None = None
    """Where a person may have several rows, the number of each logit's person."""
    shapes: Shapes | None = None
    """An additive model has them for the test rows' part, unless the run comes from the index."""

    def pack(self) -> tuple[Json, Arrays]:
        meta: Json = {
            "spec": spec_to_json(self.spec),
            "test_digest": self.test_digest,
            "receipt": budget_to_json(self.receipt) if self.receipt else None,
            "diverged": self.logits is None,
        }
        if self.cells:
            meta["cells"] = self.cells
        if self.shapes:
            meta["shapes"] = self.shapes
        if self.logits is None:
            return meta, {}
        # Low bytes, then high bytes: apart, they compress by a fifth.
        arrays = {"logits": self.logits.astype("<f2").view(np.uint8).reshape(-1, 2).T.copy()}
        return meta, arrays if self.people is None else arrays | {"people": self.people}

    @classmethod
    def unpack(cls, meta: Json, arrays: Arrays) -> "Run":
        spec = spec_from_json(meta["spec"])
        logits = None if meta["diverged"] else arrays["logits"].T.copy().view("<f2").ravel()
        receipt = budget_from_json(meta["receipt"], Receipt) if meta["receipt"] else None
        return cls(
            spec,
            meta["test_digest"],
            logits,
            receipt,
            tuple(meta.get("cells", ())),
            people=arrays.get("people"),
            shapes=meta.get("shapes"),
        )


@dataclass(frozen=True, eq=False)
class Study:
    """A dataset's searches and their winners, from which its arms follow."""

    depth: str
    tuned_on: str
    """The source of the rows that the searches saw."""
    tuned_fingerprint: str
    """The fingerprint of those rows."""
    winners: tuple[Setting, ...]
    trials: pd.DataFrame
    """One row for each configuration tried, with its cross-validated metrics."""
    fairlearn: dict[str, dict[str, float]]
    """The metrics of each arm, by its role, as the original study computed them."""

    @property
    def preset(self) -> str:
        return self.winners[0].preset

    def winner(self, private: bool, with_sensitive: bool) -> Setting:
        """Return the best setting of one of the four searches."""
        return next(
            setting
            for setting in self.winners
            if bool(setting.privacy) == private and setting.with_sensitive == with_sensitive
        )

    def pack(self) -> tuple[Json, Arrays]:
        meta = {
            "depth": self.depth,
            "tuned_on": self.tuned_on,
            "tuned_fingerprint": self.tuned_fingerprint,
            "winners": [setting_to_json(setting) for setting in self.winners],
            "fairlearn": {_STORED_ARM_NAMES.get(role, role): metrics for role, metrics in self.fairlearn.items()},
        }
        trials = self.trials.rename(columns={"with_sensitive": "with_protected"})
        return meta, {str(name): np.array(column.tolist()) for name, column in trials.items()}

    @classmethod
    def unpack(cls, meta: Json, arrays: Arrays) -> "Study":
        roles = {name: role for role, name in _STORED_ARM_NAMES.items()}
        converted = {
            "winners": tuple(map(setting_from_json, meta["winners"])),
            "trials": pd.DataFrame(arrays).rename(columns={"with_protected": "with_sensitive"}),
            "fairlearn": {roles.get(name, name): metrics for name, metrics in meta["fairlearn"].items()},
        }
        return cls(**{**meta, **converted})
