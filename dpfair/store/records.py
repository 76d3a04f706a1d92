"""What the store keeps, and how each record becomes an entry's metadata and arrays."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from dpfair.privacy.receipt import Receipt
from dpfair.specs import RunSpec, Setting

Meta = dict[str, Any]
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Run:
    """A trained network's float16 test logits, in (group, label) order; None if it diverged."""

    spec: RunSpec
    test_digest: str
    logits: np.ndarray | None
    receipt: Receipt | None

    def pack(self) -> tuple[Meta, Arrays]:
        receipt = self.receipt and asdict(self.receipt)
        meta = {"spec": asdict(self.spec), "test_digest": self.test_digest, "receipt": receipt}
        if self.logits is None:
            return {**meta, "diverged": True}, {}
        # Low bytes, then high bytes: apart, they compress by a fifth.
        planes = self.logits.astype("<f2").view(np.uint8).reshape(-1, 2).T.copy()
        return {**meta, "diverged": False}, {"logits": planes}

    @classmethod
    def unpack(cls, meta: Meta, arrays: Arrays) -> "Run":
        spec = RunSpec.from_dict(meta["spec"])
        logits = None if meta["diverged"] else arrays["logits"].T.copy().view("<f2").ravel()
        return cls(spec, meta["test_digest"], logits, meta["receipt"] and Receipt.from_dict(meta["receipt"]))


@dataclass(frozen=True, eq=False)
class Study:
    """A dataset's searches and their winners, from which its arms follow."""

    depth: str
    tuned_on: str
    """The rows that the searches saw, in words; ``tuned_fingerprint`` identifies them."""
    tuned_fingerprint: str
    winners: tuple[Setting, ...]
    trials: pd.DataFrame
    """One row for each configuration tried, with its cross-validated figures."""
    fairlearn: dict[str, dict[str, float]]
    """Each arm's figures as the original study computed them."""

    def winner(self, private: bool, with_protected: bool) -> Setting:
        return next(s for s in self.winners if (bool(s.privacy), s.with_protected) == (private, with_protected))

    def pack(self) -> tuple[Meta, Arrays]:
        meta = {key: value for key, value in vars(self).items() if key != "trials"}
        columns = {str(name): np.array(column.tolist()) for name, column in self.trials.items()}
        return {**meta, "winners": [asdict(setting) for setting in self.winners]}, columns

    @classmethod
    def unpack(cls, meta: Meta, arrays: Arrays) -> "Study":
        winners = tuple(map(Setting.from_dict, meta["winners"]))
        return cls(**{**meta, "winners": winners, "trials": pd.DataFrame(arrays)})
