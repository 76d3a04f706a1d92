"""Where training runs. None of it changes a result beyond rounding."""

from dataclasses import dataclass

from dpfair.settings.option import HasOptions, option_field


@dataclass(frozen=True)
class Hardware(HasOptions):
    """The processes, cluster and device that a job may use."""

    jobs: int | None = option_field(
        None,
        "Processes",
        "How many processes train at once; by default, one for each core.",
        limits=(1, 1024),
        noun="The number of jobs",
    )
    scheduler: str | None = option_field(None, "Scheduler", "The address of a Dask scheduler to train on.")
    device: str = option_field("cpu", "Device", "Where networks train: cpu or cuda.")
