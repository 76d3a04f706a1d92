"""A stored run and a stored study, and how each becomes the metadata and arrays of an entry."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dpfair.privacy.receipt import Receipt
from dpfair.settings.training import RunSpec, Setting
from dpfair.store import stored_form
from dpfair.store.stored_form import Json

Arrays = dict[str, np.ndarray]

_STORED_ARM_NAMES = {"baseline": "Baseline", "baseline_dp": "Baseline + DP", "tuned_dp": "Tuned DP"}
"""The names under which format 1 stores each arm's Fairlearn metrics."""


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

    def pack(self) -> tuple[Json, Arrays]:
        meta: Json = {
            "spec": stored_form.spec_to_json(self.spec),
            "test_digest": self.test_digest,
            "receipt": stored_form.budget_to_json(self.receipt) if self.receipt else None,
            "diverged": self.logits is None,
        }
        if self.cells:
            meta["cells"] = self.cells
        if self.logits is None:
            return meta, {}
        # Low bytes, then high bytes: apart, they compress by a fifth.
        return meta, {"logits": self.logits.astype("<f2").view(np.uint8).reshape(-1, 2).T.copy()}

    @classmethod
    def unpack(cls, meta: Json, arrays: Arrays) -> "Run":
        spec = stored_form.spec_from_json(meta["spec"])
        logits = None if meta["diverged"] else arrays["logits"].T.copy().view("<f2").ravel()
        receipt = stored_form.budget_from_json(meta["receipt"], Receipt) if meta["receipt"] else None
        return cls(spec, meta["test_digest"], logits, receipt, tuple(meta.get("cells", ())))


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
            "winners": [stored_form.setting_to_json(setting) for setting in self.winners],
            "fairlearn": {_STORED_ARM_NAMES.get(role, role): metrics for role, metrics in self.fairlearn.items()},
        }
        trials = self.trials.rename(columns={"with_sensitive": "with_protected"})
        return meta, {str(name): np.array(column.tolist()) for name, column in trials.items()}

    @classmethod
    def unpack(cls, meta: Json, arrays: Arrays) -> "Study":
        roles = {name: role for role, name in _STORED_ARM_NAMES.items()}
        converted = {
            "winners": tuple(map(stored_form.setting_from_json, meta["winners"])),
            "trials": pd.DataFrame(arrays).rename(columns={"with_protected": "with_sensitive"}),
            "fairlearn": {roles.get(name, name): metrics for name, metrics in meta["fairlearn"].items()},
        }
        return cls(**{**meta, **converted})
