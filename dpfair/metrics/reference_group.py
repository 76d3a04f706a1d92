"""Which groups may serve as the reference for impact ratios, and which hold people whose group is unknown."""

import re
from contextlib import suppress

import numpy as np

from dpfair.data.dataset import DatasetInfo
from dpfair.data.matching import MISSING, key
from dpfair.errors import SettingError
from dpfair.metrics.group_metrics import GroupMetrics
from dpfair.metrics.scores import Grouping
from dpfair.settings.view import View

_MOST_LISTED = 20
_LEAST_SHARE = 0.02
_NO_ANSWER = re.compile(
    r"\b(unknown|undisclosed|unspecified|unreported|unstated|declined?|refused|missing|prefers? not|"
    r"(not|no|did not|do not|don.t|didn.t) (\w+ ){0,2}(know|known|say|stated?|provided?|specif\w+|disclosed?|"
    r"reported|recorded|given|answer\w*|respon\w+|available|applicable|collected|identif\w+|information|data))\b"
)


def candidates(info: DatasetInfo, view: View, arm: GroupMetrics) -> np.ndarray:
    """Return a mask of the groups on show that may be the reference.

    A name that fits some of them, as "Male" does among groups by sex and race, stands for the largest, so that every
    arm has the same one. A name that fits all, as "Male" does among groups by race, is passed over.
    """
    if view.reference:
        with suppress(SettingError):  # a name that two columns share fits no group of a third
            named = (named_groups(info, view) @ arm.grouping.membership) > 0
            if not named.all():
                return np.arange(len(named)) == np.argmax(np.where(named, arm.group_sizes, -1))
    return large_enough(arm, among=~unknown_groups(info, arm.grouping) & ~_gave_no_answer(info, arm))


def large_enough(arm: GroupMetrics, among: np.ndarray | bool = True) -> np.ndarray:
    """Return a mask of the groups that reach the minimum count and hold 2% of the rows, or else of the largest."""
    sizes = arm.group_sizes * (arm.usually_counted("favourable_rate") & among)
    return np.asarray((sizes > 0) & (sizes >= min(_LEAST_SHARE * arm.group_sizes.sum(), sizes.max())))


def _gave_no_answer(info: DatasetInfo, arm: GroupMetrics) -> np.ndarray:
    """Return a mask of the groups on show with a value such as "Declined to say", as its label or beneath it."""
    says_so = np.vectorize(lambda value: bool(_NO_ANSWER.search(re.sub(r"[\s_-]+", " ", value.casefold()))))
    return _formed_by(says_so(info.groups) | says_so(info.shown_groups), arm.grouping)


def unknown_groups(info: DatasetInfo, grouping: Grouping) -> np.ndarray:
    """Return a mask of the groups on show that are formed by a missing value."""
    return _formed_by(np.array([[value == MISSING for value in group] for group in info.groups]), grouping)


def _formed_by(values: np.ndarray, grouping: Grouping) -> np.ndarray:
    """Given a mask of values, shaped (the dataset's groups, columns), return one of the groups that they form."""
    return np.asarray((~values.T @ grouping.membership == 0).any(axis=0))


def named_groups(info: DatasetInfo, view: View) -> np.ndarray:
    """Return a mask of the dataset's own groups that the view's reference names, or raise ``SettingError``."""
    wanted = _words(view.reference or "")
    for groups in (info.shown_groups, info.groups):  # a label, or else the code beneath it
        whole = [_words(" · ".join(group)) for group in groups]
        by_column = {
            column: fits
            for at, column in enumerate(info.sensitive)
            if any(fits := [_words(group[at]) == wanted for group in groups])
        }
        for column, fits in by_column.items():
            if len(by_column) == 1 or key(column) == key(view.group_by or ""):
                return np.array(fits)
        if by_column:
            raise SettingError(
                f"The reference {view.reference!r} is a value of {' and of '.join(by_column)}. Name a whole group, or "
                "group by one column."
            )
        if wanted in whole:
            return np.array([words == wanted for words in whole])
        in_any_order = np.array([sorted(words) == sorted(wanted) for words in whole])
        if in_any_order.sum() == 1:
            return in_any_order
    names = Grouping.by(info, view.group_by).names
    listed = "; ".join(names[:_MOST_LISTED]) + ("; …" if len(names) > _MOST_LISTED else "")
    raise SettingError(f"There is no group {view.reference!r} to take as the reference. Choose one of: {listed}.")


def _words(name: str) -> list[str]:
    """Few keyboards have the dot that joins a group's values, so a comma will do."""
    return [key(part) for part in re.split("[·,]", name)]
