"""The latest answers with all that was drawn from them, for every visitor, and working out the next ones ahead."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date
from functools import cache, lru_cache, partial

from dpfair.analysis.answer import Answer
from dpfair.errors import DpfairError
from dpfair.views import html, layouts
from dpfair.views.blocks import Block, Chart

_MOST_KEPT = 12
_IDLE_SECONDS = 0.4
"""Work ahead starts this long after a page is drawn, when the browser has finished with it."""


class Drawn:
    """An answer, with its Overview and its report. Each section is built once, when it is first needed."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer
        self.sections: list[Callable[[], list[Block]]] = [cache(partial(each, answer)) for each in layouts.PAGE]
        self._report_of = lru_cache(1)(lambda _: html.report(answer))

    @property
    def report(self) -> str:
        return self._report_of(date.today())  # a report states the day on which it was written


_kept: deque[Drawn] = deque(maxlen=_MOST_KEPT)
_changing = threading.Lock()
_ahead: threading.Timer | None = None


def drawn(answer: Answer) -> Drawn:
    """Return what is kept for an equal answer. Two are equal only with the very same scores, so none is ever stale."""
    with _changing:
        found = next((each for each in _kept if each.answer is answer or each.answer == answer), None) or Drawn(answer)
        with suppress(ValueError):
            _kept.remove(found)
        _kept.appendleft(found)
    return found


def work_ahead(answers: Iterable[Answer], font_size: int, delay: float = _IDLE_SECONDS) -> None:
    """Build these answers' Overviews in the background, until ``stop_working_ahead`` or the next call of this."""
    global _ahead

    def work() -> None:
        with suppress(DpfairError, OSError):  # the page will meet the same error, and can show it
            for _ in _steps(answers, font_size):
                if timer.finished.is_set():
                    return

    stop_working_ahead()
    timer = threading.Timer(delay, work)
    timer.daemon = True
    timer.start()
    _ahead = timer


def stop_working_ahead() -> None:
    """Wait for the step in hand, which a page would otherwise often repeat."""
    if timer := _ahead:
        timer.cancel()
        timer.join()


def _steps(answers: Iterable[Answer], font_size: int) -> Iterator[object]:
    for answer in answers:
        for section in drawn(answer).sections:
            yield (blocks := section())
            yield [panel.design.spec for each in blocks if isinstance(each, Chart) for panel in each.panels(font_size)]
