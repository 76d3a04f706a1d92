"""A job's plan: how many fits it has to train, and how long that will take on this computer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from dpfair.data.dataset import DatasetInfo
from dpfair.jobs import stacks
from dpfair.jobs.pace import current_pace
from dpfair.models.registry import kind_of
from dpfair.settings.hardware import Hardware
from dpfair.settings.training import RunSpec
from dpfair.store.results import Store
from dpfair.store.workspace import Workspace

_ACCOUNTING_SECONDS = 1.0


@dataclass(frozen=True)
class Workload:
    """Part of a job. Its times are seconds on the benchmark computer of docs/performance.md."""

    cached: int = 0
    """Fits that are stored already."""
    remaining: int = 0
    work: float = 0.0
    """The time for training on one core, which several processes can share."""
    overhead: float = 0.0
    """The time for everything that they cannot share."""


@dataclass(frozen=True)
class Plan:
    """A whole job's workload, with the processes that will share it and this computer's pace."""

    cached: int
    remaining: int
    work: float
    overhead: float
    workers: int
    pace: float

    @classmethod
    def of(cls, workspace: Workspace, workloads: Iterable[Workload], hardware: Hardware | None = None) -> "Plan":
        parts = list(workloads)
        remaining, work = sum(part.remaining for part in parts), sum(part.work for part in parts)
        return cls(
            cached=sum(part.cached for part in parts),
            remaining=remaining,
            work=work,
            overhead=sum(part.overhead for part in parts) + (stacks.STARTUP_SECONDS if remaining else 1),
            workers=min(stacks.workers_for(work, hardware or Hardware()), max(remaining, 1)),
            pace=current_pace(workspace.cache_dir),
        )

    @property
    def benchmark_seconds(self) -> float:
        return self.overhead + self.work / self.workers

    @property
    def seconds(self) -> float:
        """The predicted time on this computer."""
        return self.benchmark_seconds * self.pace


@dataclass
class DryRun:
    """Stands in for training, and only lists what it is asked for.

    A plan thus comes from the same code that does the work. A search's finalists are unknown until its first stage
    is trained, so the count can move a little as the job runs.
    """

    stages: list[list[RunSpec]] = field(default_factory=list)
    _seen: set[RunSpec] = field(default_factory=set)

    def ensure_trained(self, specs: Sequence[RunSpec]) -> None:
        self.stages.append([spec for spec in dict.fromkeys(specs) if spec not in self._seen])
        self._seen.update(specs)


def training_workload(info: DatasetInfo, stages: Iterable[Sequence[RunSpec]], store: Store | None) -> Workload:
    """Return the workload of training, stage by stage, whatever the store lacks; with no store, everything."""
    cached, remaining, work, budgets = 0, 0, 0.0, set()
    for stage in stages:
        wanted = list(dict.fromkeys(stage))
        missing = [spec for spec in wanted if not (store and store.has(info, spec))]
        cached += len(wanted) - len(missing)
        remaining += len(missing)
        work += sum(stacks.work(info, stack) for stack in stacks.make_stacks(info, missing))
        budgets |= {
            kind_of(spec.setting).budget_query(spec.setting, info.rows_trained_on(spec.fold))
            for spec in missing
            if spec.setting.privacy
        }
    return Workload(cached, remaining, work, _ACCOUNTING_SECONDS * len(budgets))
