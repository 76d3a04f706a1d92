"""The job behind a Download button: fetch the file of a built-in dataset."""

from dataclasses import dataclass

from dpfair.data import catalog, download
from dpfair.jobs.base import DatasetJob
from dpfair.jobs.plan import Plan, Workload
from dpfair.jobs.progress import Progress
from dpfair.store.workspace import Workspace

_SECONDS_PER_MEGABYTE = 1.0


@dataclass(frozen=True)
class DownloadJob(DatasetJob):
    kind = "fetch"
    title = "Downloading"
    action = "downloading"

    def plan(self, workspace: Workspace) -> Plan:
        source = catalog.CATALOG[self.dataset].download
        return Plan.of(workspace, [Workload(overhead=_SECONDS_PER_MEGABYTE * source.megabytes)] if source else [])

    def run(self, workspace: Workspace, progress: Progress) -> None:
        if source := catalog.CATALOG[self.dataset].download:
            download.fetch(source, workspace.data_dir, workspace.mirror, progress.set_share)


KIND = DownloadJob
