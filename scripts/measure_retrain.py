"""Hold a quick retrain's time left against the truth, beside so many busy programs: measure_retrain.py [PROGRAMS]."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

from dpfair.jobs.retrain import StudyJob
from dpfair.workspace import Workspace

if __name__ == "__main__":
    with ExitStack() as stack:
        os.environ["DPFAIR_CACHE_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        for _ in range(int(sys.argv[1]) if sys.argv[1:] else 0):
            busy = subprocess.Popen([sys.executable, "-c", "while True: pass"], start_new_session=True)
            stack.callback(busy.kill)
        workspace, began = Workspace.from_environment(), time.monotonic()
        job = workspace.worker.start(StudyJob(("adult",), depth="quick", force=True), ends_with_caller=True)
        shown = [(time.monotonic(), state) for state in workspace.worker.follow(job) if state.seconds_left]
        ended = time.monotonic()
    print(f"{shown[-1][1].total_fits} fits in {ended - began:.0f} s")
    for percent in (0, 25, 50, 75, 95):
        moment, state = shown[len(shown) * percent // 100]
        print(f"At {percent}%: it says {state.seconds_left:.0f} s, with {ended - moment:.0f} s left")
