"""Content keys: a hash of all that changes a result, and of nothing else."""

import hashlib
import json
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from dpfair.data.dataset import DatasetInfo
from dpfair.specs import RunSpec

ALGORITHM = 1
"""Raise this when splits, encoding, training or accounting would give another result for the same spec.

A field added to a spec must be left out of the key at its old behaviour, so that no stored key changes.
"""


ANY_FINGERPRINT, ANY_KEY = "[0-9a-f]" * 16, "[0-9a-f]" * 24
"""As glob patterns."""


def content_key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps([ALGORITHM, *parts], sort_keys=True).encode()).hexdigest()[:24]


def run_key(info: DatasetInfo, spec: RunSpec) -> str:
    return _run_key(info.fingerprint, info.test_digest, spec)


@lru_cache(maxsize=2**16)
def _run_key(fingerprint: str, test_digest: str, spec: RunSpec) -> str:
    return content_key(fingerprint, test_digest, asdict(spec))
