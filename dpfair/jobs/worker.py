"""The worker process. It reads ``messages`` from standard input, and ends when that is closed and no job is running.

Jobs run on the main thread, and so does every slow import. Each message is answered from a thread of its own, so that
a progress bar appears at once. With ``--warm-up``, the worker gets ready to train before it is asked to.
"""

import os
import pickle
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, BinaryIO, NoReturn

from dpfair.errors import SettingError
from dpfair.jobs import warm_up
from dpfair.jobs.messages import Order, Question
from dpfair.jobs.supervisor import Supervisor

WARM_UP_FLAG = "--warm-up"


class Worker:
    def __init__(self, messages: BinaryIO, answers: BinaryIO) -> None:
        self._messages, self._answers = messages, answers
        self._answering = threading.Lock()
        self._tasks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._is_wanted = threading.Event()
        self._has_accountant = threading.Event()

    def run(self, warms_up: bool) -> NoReturn:
        threading.Thread(target=self._listen, daemon=True).start()
        if warms_up:
            self._is_wanted.wait(warm_up.SECONDS_FOR_FIRST_PAGE)
            with suppress(Exception):  # a job will meet the same error, and can report it
                warm_up.warm_up(on_accountant_loaded=self._has_accountant.set)
            self._has_accountant.set()
        while True:
            self._tasks.get()()

    def _listen(self) -> NoReturn:
        supervisors = []
        with suppress(EOFError, pickle.UnpicklingError):  # the sender has closed the pipe, or has been killed
            while True:
                number, message = pickle.load(self._messages)
                self._is_wanted.set()
                answer = partial(self._answer, number)
                if isinstance(message, Order):
                    supervisors.append(_in_thread(Supervisor(message).supervise, answer, self._tasks.put))
                else:
                    _in_thread(self._ask_accountant, message, answer)
        for supervisor in supervisors:
            supervisor.join()
        os._exit(0)

    def _ask_accountant(self, question: Question, answer: Callable[[Any], None]) -> None:
        self._has_accountant.wait()
        try:
            from dpfair.store.budgets import budget_for
            from dpfair.store.results import Store

            answer(budget_for(Store(question.cache_dir), question.query))
        except SettingError as error:
            answer(error)
        except Exception:  # which must not end a job; the sender asks for itself, and meets the same error
            answer(None)

    def _answer(self, number: int, answer: Any) -> None:
        with self._answering, suppress(OSError):  # a job outlives the dashboard that started it
            self._answers.write(pickle.dumps((number, answer)))
            self._answers.flush()


def _in_thread(function: Callable[..., None], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _take_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Return standard input and output, which no library or child process can then read from or print to."""
    messages, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return messages, answers


def _exit_on_error(failure: threading.ExceptHookArgs) -> NoReturn:
    """End the process when one of its threads fails, since somebody would wait for that thread's answer for ever."""
    traceback.print_exception(failure.exc_value)
    os._exit(1)


if __name__ == "__main__":
    threading.excepthook = _exit_on_error
    Worker(*_take_standard_streams()).run(warms_up=WARM_UP_FLAG in sys.argv)
