"""A page's address as a request, and a request as an address. Neither direction changes anything.

An address holds only the choices that were made, as text, because most defaults depend on the dataset.
"""

import csv
import io
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from typing import Any

from dpfair.analysis.limits import PARITY_GAP
from dpfair.analysis.request import Request, baseline_choices, resolve_view
from dpfair.data.dataset import DatasetInfo
from dpfair.settings.clipping import RULES, STANDARD_RULE
from dpfair.settings.option import Option, options_of
from dpfair.settings.setting import DEFAULT_EPSILON, RUNS, Constraint, Network, Privacy, Setting
from dpfair.settings.view import (
    BASELINE,
    EVALUATE_ON,
    EVERY_ROW,
    EXTRA_ARMS,
    MAX_TOTAL_EPSILON,
    NAMING_OPTIONS,
    Limits,
    View,
)
from dpfair.training.options import DROPPED, MONOTONE, PRESET, PRESETS, PRIVATE, SETTING_OPTIONS, option_values

Address = Mapping[str, str]

OF_A_BARE_ADDRESS = {EVALUATE_ON.parameter: EVERY_ROW}
"""An address with no choices opens on the best evidence. One with any keeps the defaults that it was released with."""
DEFAULT_NOISE = 1.0
EPSILON, NOISE = SETTING_OPTIONS["target_epsilon"], SETTING_OPTIONS["noise_multiplier"]
CLIP = SETTING_OPTIONS["clip_norm"]
NOTION, CONSTRAIN_BY, TOLERANCE = (SETTING_OPTIONS[name] for name in options_of(Constraint))
MIN_AUC, MAX_GAP, MIN_RATIO = options_of(Limits).values()
THRESHOLD, GROUP_BY, APPROVE, REFERENCE = (
    options_of(View)[name] for name in ("threshold", "group_by", "approve", "reference")
)
NAMING = [options_of(View)[name] for name in NAMING_OPTIONS]

DASHBOARD_OPTIONS = {
    name: SETTING_OPTIONS[name]
    for holder in (Privacy, Setting, Network, Constraint)
    for name, option in options_of(holder).items()
    if option.in_dashboard
}
"""The options of a setting that the sidebar and the address offer."""

SETTING_PARAMETERS = ["privacy", RUNS.parameter, *(option.parameter for option in DASHBOARD_OPTIONS.values())]
_DATASET_OPTIONS = [*options_of(Network).values(), PRESET, THRESHOLD, GROUP_BY, EXTRA_ARMS, MIN_AUC, MAX_GAP, MIN_RATIO]
_DATASET_OPTIONS += [
    BASELINE,
    APPROVE,
    REFERENCE,
    *NAMING,
    NOTION,
    CONSTRAIN_BY,
    TOLERANCE,
    DROPPED,
    MONOTONE,
    MAX_TOTAL_EPSILON,
]
DATASET_PARAMETERS = ["rows", "remedy_by", *(option.parameter for option in _DATASET_OPTIONS)]
"""The choices that mean something else on another dataset, or nothing."""
OF_ONE_PRESET = dict.fromkeys(option.parameter for option in (*options_of(Network).values(), CLIP, NOTION, MONOTONE))
"""The choices that a change of preset drops: each has its own network and clip norm, and not all have constraints."""


class PrivacyMode(StrEnum):
    """Which of ε and σ the user gives, if either. The values are those of the address."""

    NONE = "none"
    EPSILON = "epsilon"
    NOISE = "noise"


def from_address(address: Address, info: DatasetInfo) -> tuple[Request, list[str]]:
    """Return the request that an address makes of these rows, and the parameters that it passed over as not valid."""
    reader = Reader(address)
    evaluate_on = info.measured_on(reader.option(EVALUATE_ON)).evaluate_on
    arms = reader.read(EXTRA_ARMS.parameter, None, lambda text: tuple(text.split(",")))
    request = Request(
        info.about.name,
        view=_read_view(reader, info),
        evaluate_on=evaluate_on,
        extra_arms=arms,
        version=info.fingerprint,
        plain_names=True,
    )
    if info.is_trainable:
        request = replace(request, changes=_read_changes(reader, info), runs=reader.option(RUNS))
        is_on_parity = address.get("gap", PARITY_GAP) == PARITY_GAP  # Best choices can put the limit on another gap
        limits = Limits(
            reader.option(MIN_AUC), reader.option(MAX_GAP) if is_on_parity else None, reader.option(MIN_RATIO)
        )
        request = replace(request, limits=limits, max_total_epsilon=reader.option(MAX_TOTAL_EPSILON))
        baselines = baseline_choices(info, request.drops_inputs)
        request = replace(request, baseline=reader.one_of(BASELINE.parameter, BASELINE.default, baselines))
    return request, reader.invalid


def to_address(request: Request, info: DatasetInfo) -> dict[str, str]:
    """Return an address from which ``from_address`` gives a request back. It leaves out what is at its default."""
    values = {option: request.changes.get(name) for name, option in DASHBOARD_OPTIONS.items()}
    values |= {option: getattr(request.view, name) for name, option in options_of(View).items()}
    values |= {option: getattr(request.limits, name) for name, option in options_of(Limits).items()}
    values |= {MAX_TOTAL_EPSILON: request.max_total_epsilon}
    values |= {RUNS: request.runs, EVALUATE_ON: request.evaluate_on, BASELINE: request.baseline}
    chosen = {option.parameter: value for option, value in values.items() if value != option.default}
    chosen |= {"data": request.data, "rows": request.version, EXTRA_ARMS.parameter: request.extra_arms}
    chosen[PRESET.parameter] = None if request.preset.name == info.about.preset else request.preset.name
    chosen["privacy"] = privacy_mode(request)
    return {parameter: as_text(value) for parameter, value in chosen.items() if value is not None}


def privacy_mode(request: Request) -> PrivacyMode:
    if not request.is_private:
        return PrivacyMode.NONE
    return PrivacyMode.NOISE if request.changes.get(NOISE.name) else PrivacyMode.EPSILON


def is_selectable(setting: Setting) -> bool:
    """Say whether an address can hold a setting, which it cannot if that took an option of the command line's."""
    others = {name: value for name, value in option_values(setting).items() if name not in DASHBOARD_OPTIONS}
    return all(value == SETTING_OPTIONS[name].default for name, value in others.items())


def as_text(value: object) -> str:
    if isinstance(value, list | tuple):
        csv.writer(line := io.StringIO(), lineterminator="").writerow(map(as_text, value))  # a name may hold a comma
        return line.getvalue()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(int(value) if isinstance(value, bool) else value)


@dataclass
class Reader:
    """Reads an address's parameters, and lists those whose values it refuses."""

    address: Address
    invalid: list[str] = field(default_factory=list)

    def read(self, parameter: str, default: Any, parse: Callable[[str], Any]) -> Any:
        try:
            return parse(self.address[parameter]) if parameter in self.address else default
        except (ValueError, KeyError, csv.Error):
            self.invalid.append(parameter)
            return default

    def one_of(self, parameter: str, default: Any, allowed: Collection[Any]) -> Any:
        return self.read(parameter, default, {as_text(value): value for value in allowed}.__getitem__)

    def option(self, option: Option) -> Any:
        """Return the value chosen for a declared option, within its limits, or else its default."""
        if not option.in_dashboard:
            return option.default
        if option.type is bool:
            return self.one_of(option.parameter, option.default, (False, True))
        return self.read(
            option.parameter, option.default, lambda text: option.checked(float(text) if option.limits else text)
        )


def _read_view(reader: Reader, info: DatasetInfo) -> View:
    options = dict(options_of(View))
    options[GROUP_BY.name] = replace(GROUP_BY, choices={column: column for column in ("", *info.sensitive)})
    if info.is_trainable:  # whose scores are probabilities
        options[THRESHOLD.name] = replace(THRESHOLD, limits=(0, 1))
    values = {name: reader.option(option) for name, option in options.items()}
    view = View(**{name: value for name, value in values.items() if options[name].type is not str})

    def with_text(name: str, text: str) -> View:
        change: dict[str, Any] = {name: text or None}
        return resolve_view(info, replace(view, **change))

    for name, option in options.items():
        if option.type is str:  # whether text is valid depends on the dataset, and on the choices before it
            view = reader.read(option.parameter, view, partial(with_text, name))
    return resolve_view(info, view)


def _inputs_named(info: DatasetInfo, text: str) -> tuple[str, ...] | None:
    names = next(csv.reader(io.StringIO(text)), [])
    if not set(names) < set(info.columns):
        raise KeyError(text)
    return tuple(names) or None


def _monotone_named(inputs: Collection[str], text: str) -> tuple[str, ...] | None:
    """Of two directions for one column, the later holds."""
    ways = {name: way for name, _, way in (each.rpartition("=") for each in next(csv.reader(io.StringIO(text)), []))}
    if not (ways.keys() <= set(inputs) and set(ways.values()) <= {"up", "down"}):
        raise KeyError(text)
    return tuple(f"{name}={way}" for name, way in ways.items()) or None


def _read_changes(reader: Reader, info: DatasetInfo) -> dict[str, Any]:
    mode = reader.one_of("privacy", PrivacyMode.EPSILON, list(PrivacyMode))
    options = DASHBOARD_OPTIONS | {
        CONSTRAIN_BY.name: replace(CONSTRAIN_BY, choices={each: each for each in info.sensitive}),
        PRESET.name: replace(PRESET, default=info.about.preset),
    }
    changes = {name: reader.option(option) for name, option in options.items()}
    changes[DROPPED.name] = reader.read(DROPPED.parameter, None, partial(_inputs_named, info))
    preset = PRESETS[changes[PRESET.name]]
    for name in options_of(Network).keys() - options_of(preset.model_type).keys():
        changes[name] = reader.one_of(options[name].parameter, None, allowed=())
    hidden = (*(changes[DROPPED.name] or ()), *(() if changes["with_sensitive"] else info.sensitive))
    may_be_monotone = [name for name in info.columns if preset.takes_monotone and name not in hidden]
    changes[MONOTONE.name] = reader.read(MONOTONE.parameter, None, partial(_monotone_named, may_be_monotone))
    rule = RULES[changes["clipping"] or STANDARD_RULE]
    if rule.releases_counts or not preset.takes_constraint:
        changes[NOTION.name] = reader.one_of(NOTION.parameter, None, allowed=())
    if not changes[NOTION.name]:
        changes[CONSTRAIN_BY.name] = changes[TOLERANCE.name] = None
    epsilon, noise = changes.pop(EPSILON.name), changes.pop(NOISE.name)  # the address remembers both
    if mode is PrivacyMode.NONE:
        changes |= {**dict.fromkeys(options_of(Privacy)), PRIVATE.name: False}
    else:
        changes |= (
            {NOISE.name: noise or DEFAULT_NOISE}
            if mode is PrivacyMode.NOISE
            else {EPSILON.name: epsilon or DEFAULT_EPSILON}
        )
    return {name: value for name, value in changes.items() if value is not None}
