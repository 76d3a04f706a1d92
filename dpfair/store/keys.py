"""The keys under which results are stored: a hash of all that changes a result, and of nothing else."""

import hashlib
import json
from dataclasses import astuple
from functools import lru_cache
from typing import Any

from dpfair.data.dataset import DatasetInfo
from dpfair.privacy.releases import BudgetQuery
from dpfair.settings.training import RunSpec
from dpfair.store.stored_form import spec_to_json

ALGORITHM = 1
"""Raise this when splits, encoding, training or accounting would give another result for the same spec."""

ANY_FINGERPRINT = "[0-9a-f]" * 16
"""A glob pattern for any dataset's fingerprint."""
ANY_KEY = "[0-9a-f]" * 24
"""A glob pattern for any key."""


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
