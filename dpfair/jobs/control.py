"""Starting the worker process for a job, and following the job to its end."""

import json
import os
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from dpfair.errors import JobError
from dpfair.jobs.base import Job
from dpfair.jobs.job_json import job_to_json
from dpfair.jobs.slot import REMOVED, JobSlot, JobState
from dpfair.store.workspace import Workspace


def start(workspace: Workspace, job: Job, subject: str, ends_with_caller: bool) -> str:
    """Start a worker process for a job, and return the job's id once the worker holds the cache's job slot."""
    workspace.require_writable(job.action)
    with JobSlot(workspace.cache_dir).claimed():
        pass  # a quick refusal; the worker's own claim settles a race
    state = JobState(uuid.uuid4().hex, job.title, is_long=job.is_long, subject=subject)
    order = {
        "state": asdict(state),
        "job": job_to_json(job),
        "cache_dir": str(workspace.cache_dir),
        "data_dir": str(workspace.data_dir),
        "mirror": workspace.mirror,
        "caller": os.getpid() if ends_with_caller else None,
    }
    answer = _send_to_new_worker(json.dumps(order))
    if answer != state.id:
        raise JobError(answer)
    return state.id


def _send_to_new_worker(order: str) -> str:
    """Start a worker that runs this copy of dpfair, give it its order, and return the line that it answers with.

    Raise ``JobError`` if it ends without an answer.
    """
    import_path = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", "dpfair.jobs.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(import_path)},
        start_new_session=True,  # the two ways, POSIX's and Windows's, of not sharing the terminal's Ctrl-C
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    threading.Thread(target=worker.wait, daemon=True).start()  # so that it leaves no zombie
    assert worker.stdin and worker.stdout and worker.stderr
    with suppress(BrokenPipeError), worker.stdin:
        worker.stdin.write(order.encode())
    with worker.stdout, worker.stderr:
        if answer := worker.stdout.readline().decode().strip():
            return answer
        last_line = worker.stderr.read().decode(errors="replace").strip().rpartition("\n")[-1]
    raise JobError(f"The job's process ended as it started. {last_line}".strip())


def follow(workspace: Workspace, job_id: str) -> Iterator[JobState]:
    """Yield a job's state ten times a second until it is done. Raise ``JobError`` if it ends in any other way."""
    slot = JobSlot(workspace.cache_dir)
    while (state := slot.state()) and state.id == job_id:
        if state.status in ("failed", "cancelled"):
            raise JobError(state.message)
        yield state
        if state.status == "done":
            return
        time.sleep(0.1)
    if state:
        raise JobError("Another job has started since, so how this one ended is not known. Run the command again.")
    raise JobError(REMOVED)
