"""What a job is asked to do. It travels to the worker as JSON, and is kept so that the job can resume."""

from dataclasses import dataclass, field
from typing import Any, Literal

from dpfair.specs import RunSpec, Setting, checked


@dataclass(frozen=True)
class Hardware:
    """Where pieces run. None of it changes a result beyond rounding."""

    jobs: int | None = None
    scheduler: str | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        if self.jobs is not None:
            checked("jobs", self.jobs)


@dataclass(frozen=True)
class Request:
    kind: Literal["train", "study", "remedies", "audit", "export", "fetch"]
    datasets: tuple[str, ...]
    specs: tuple[RunSpec, ...] = ()
    """The runs to train; for remedies, an audit or an export, one that carries the setting."""
    depth: str = "reuse"
    full: bool = False
    """A study's Retrain: the slider stops too, and the reference does not count as cached."""
    force: bool = False
    hardware: Hardware = field(default_factory=Hardware)
    folder: str | None = None
    """Where an export goes."""
    schema: dict[str, Any] | None = None

    @property
    def setting(self) -> Setting:
        return self.specs[0].setting

    @property
    def is_long(self) -> bool:
        """People go on exploring during such a job; they sit and wait for the others."""
        return self.kind == "study"

    @property
    def title(self) -> str:
        titles = {
            "train": "Training",
            "study": "Retraining" if self.full else "Running the study",
            "remedies": "Comparing clipping rules",
            "audit": "Auditing",
            "export": "Training a model to release",
            "fetch": "Downloading",
        }
        return titles[self.kind]

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Request":
        specs, hardware = tuple(map(RunSpec.from_dict, fields["specs"])), Hardware(**fields["hardware"])
        return cls(**{**fields, "datasets": tuple(fields["datasets"]), "specs": specs, "hardware": hardware})
