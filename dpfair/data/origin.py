"""How a user's table became a dataset: what is needed to regroup it, and to say what ε covers in an export."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dpfair.data.from_json import frozen


@dataclass(frozen=True)
class GroupRule:
    """How one sensitive column's values become groups."""

    cuts: tuple[float, ...] = ()
    """The cut points of its bands. With none, each value is a group."""
    order: tuple[str, ...] = ()
    """The order that the file declares for its categories."""
    is_type_guessed: bool = False
    is_grouping_guessed: bool = False
    """The whole column decided whether and where to cut it."""


@dataclass(frozen=True)
class Origin:
    groups: Mapping[str, GroupRule] = field(default_factory=dict)
    guessed: tuple[str, ...] = ()
    """The reading options that apply and were left unstated, whether or not these rows left any doubt about them."""
    left_out: tuple[str, ...] = ()
    """The columns that are no inputs because of a guess, such as identifiers."""
    missing: tuple[str, ...] = ()
    """The user's own marks for a missing value."""
    overruled: str = ""
    """If a column was read against a convention that the user stated, the sentence that says so."""
    depends_on_others: str = ""
    """If how a row was read depends on other rows, whatever the user states, the sentence that says so."""
    keys: tuple[str, ...] = ()
    """Where each row names its own columns, as in JSON Lines, all the names that occur."""
    is_known: bool = True
    """False for a dataset of version 0.1, which did not record how its file was read."""

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Origin":
        groups = {name: GroupRule(**frozen(rule)) for name, rule in fields["groups"].items()}
        return cls(**{**frozen(fields), "groups": groups})


UNKNOWN = Origin(is_known=False)
