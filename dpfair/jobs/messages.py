"""What a worker process can be sent. Each message is pickled with a number, which its answer comes back with."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dpfair.jobs.slot import JobState
from dpfair.privacy.releases import BudgetQuery


@dataclass(frozen=True)
class Order:
    """Run a job. The answer is its id once it holds the cache's job slot, or else the words of a refusal."""

    state: JobState
    job: dict[str, Any]
    """As JSON, since its class would take the worker a second to import."""
    cache_dir: Path
    data_dir: Path
    mirror: str | None
    caller: int | None
    """The process, if any, whose end cancels the job."""


@dataclass(frozen=True)
class Question:
    """Ask the accountant, and keep its answer in the cache. The answer is a ``Budget`` or a ``SettingError``."""

    query: BudgetQuery
    cache_dir: Path
