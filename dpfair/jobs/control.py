"""Start, follow and cancel the worker process."""

import json
import os
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from dpfair import paths
from dpfair.errors import JobError
from dpfair.hosting import refuse_if_read_only
from dpfair.jobs import state
from dpfair.jobs.request import Request
from dpfair.store import files


def start(request: Request, outlive_me: bool = True) -> str:
    """Returns the job's id once the worker holds the cache's one job slot."""
    refuse_if_read_only("downloading" if request.kind == "fetch" else "training")
    with state.exclusively():
        pass  # a quick refusal; the worker's own claim settles a race
    job_id = uuid.uuid4().hex
    order = {"id": job_id, "request": asdict(request), "owner": None if outlive_me else os.getpid()}
    import_path = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", "dpfair.jobs.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(import_path)},
        start_new_session=True,  # the two ways, POSIX's and Windows's, of not sharing the terminal's Ctrl-C
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    assert worker.stdin and worker.stdout
    with worker.stdin:
        worker.stdin.write(json.dumps(order).encode())
    with worker.stdout:
        answer = worker.stdout.readline().decode().strip()
    threading.Thread(target=worker.wait, daemon=True).start()  # so that it leaves no zombie
    if answer != job_id:
        raise JobError(answer or f"The job's process could not start. Check that {paths.cache_dir()} is writable.")
    return job_id


def follow(job_id: str) -> Iterator[state.State]:
    """The job's state, again and again, until it is done. Raises if it ends in any other way."""
    while (now := state.current()) and now.id == job_id:
        if now.status in ("failed", "cancelled"):
            raise JobError(now.message)
        yield now
        if now.status == "done":
            return
        time.sleep(0.1)
    if now:
        raise JobError("Another job has started since, so how this one ended is not known. Run the command again.")
    raise JobError(state.REMOVED)


def cancel(job_id: str) -> None:
    refuse_if_read_only("cancelling")
    with files.explain_write_errors(paths.cache_dir()):
        state.path(f"cancel-{job_id}").touch()  # an empty file can be made even on a full disk
