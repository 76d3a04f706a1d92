"""A request as a TOML file. Its keys are the API's keywords, so flags and keywords override it by name."""

import difflib
import os
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeGuard

from dpfair.analysis.request import Request, resolve_setting, resolve_view
from dpfair.data.dataset import DatasetInfo
from dpfair.errors import DpfairError, SettingError
from dpfair.settings.option import Option, options_of
from dpfair.settings.reading import ReadingOptions
from dpfair.settings.setting import RUNS, Privacy
from dpfair.settings.view import BASELINE, EVALUATE_ON, EXTRA_ARMS, MAX_TOTAL_EPSILON, POSITIVE, SCHEMA, Limits, View
from dpfair.store.results import Store
from dpfair.training.options import CONSTRAINT_OPTIONS, DROPPED, SETTING_OPTIONS, option_values
from dpfair.training.scorecard_preset import SCORECARD

Keywords = Mapping[str, Any]


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        raise TypeError
    return str(value).lower() if isinstance(value, bool) else str(value)


def _list_of(read: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, ...]]:
    return lambda value: tuple(map(read, value if isinstance(value, list) else [value]))


def _table_of(read: Callable[[Any], Any]) -> Callable[[Any], dict[str, Any]]:
    return lambda table: {name: read(value) for name, value in table.items()}


_NAME, _NAMES = (_text, '"income"'), (_list_of(_text), '["sex", "age"]')
_RECIPE: dict[str, tuple[Callable[[Any], Any], str]] = {
    **dict.fromkeys(("data", "test", "target"), _NAME),
    **dict.fromkeys(("positive", "sensitive", "scores", "drop", "missing"), _NAMES),
    **dict.fromkeys(("person", "incumbent", "count", "out_of", "if_blank"), _NAME),
    "types": (_table_of(_text), '{zip = "category"}'),
    "bands": (_table_of(_list_of(float)), "{age = [30, 50]}"),
    "labels": (_table_of(_table_of(_text)), '{sex = {2 = "Women"}}'),
    "test_from": (_table_of(_text), '{admitted = "2024-01-01"}'),
}
"""How each key about the data is read, with an example for the error."""
SOURCE = (*_RECIPE, *options_of(ReadingOptions))
"""The keys that say which rows are meant."""
DROPPED_INPUTS = "drop_inputs"
"""The columns that the setting drops, where "drop" leaves them out of the dataset."""
_PATHS = ("data", "test", SCHEMA.keyword)


def _by_keyword(*options: Option) -> dict[str, Option]:
    return {DROPPED_INPUTS if option is DROPPED else option.keyword: option for option in options}


_SETTING = _by_keyword(*SETTING_OPTIONS.values())
_SECTIONS = {
    "The model": _SETTING | _by_keyword(SCHEMA),
    "The decision": _by_keyword(*options_of(View).values()),
    "The limits": _by_keyword(*options_of(Limits).values(), MAX_TOTAL_EPSILON),
    "What is measured": _by_keyword(RUNS, EVALUATE_ON, BASELINE, EXTRA_ARMS),
}
_OPTIONS = {
    key: option
    for section in (_by_keyword(*options_of(ReadingOptions).values()), *_SECTIONS.values())
    for key, option in section.items()
}
_ALWAYS_WRITTEN = ("preset", "epsilon", "noise", "with_protected", "favourable")
_DECIDE_THE_DEFAULTS = ("preset", "model", "private", "with_protected", "clipping")
_PRIVACY = [option.keyword for option in options_of(Privacy).values()]
_REPLACES = {
    **{keyword: ["private"] for keyword in _PRIVACY},
    "epsilon": ["private", "noise"],
    "noise": ["private", "epsilon"],
    "test": ["test_from"],
    "test_from": ["test"],
    "threshold": ["approve"],
    "approve": ["threshold", "match_selection_rate"],
    "match_selection_rate": ["approve"],
}
"""What else in a file a keyword overrides, since the two would contradict each other."""


def is_saved(data: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(data, str | os.PathLike) and Path(data).suffix.lower() == ".toml"


def read(file: Path) -> dict[str, Any]:
    """Return a file's keywords, checked, and with its paths starting from its own folder."""
    try:
        document = tomllib.loads(file.read_text("utf-8-sig"))
        keywords = {key: _checked(key, value) for key, value in document.items()}
        if "data" not in keywords:
            raise SettingError('It needs the key "data", with a file or a dataset\'s name.')
    except OSError as error:
        raise SettingError(f"Cannot read {file}: {error.strerror}. Check the path.") from error
    except (ValueError, DpfairError) as error:
        raise SettingError(f"The saved request {file} cannot be used. {str(error).removesuffix('.')}.") from error
    is_file = "sensitive" in keywords
    return keywords | {
        key: str(file.parent / keywords[key]) for key in _PATHS if key in keywords and (is_file or key != "data")
    }


def _checked(key: str, value: Any) -> Any:
    if key in _OPTIONS:
        try:
            return _OPTIONS[key].checked(value)
        except SettingError as error:
            raise SettingError(f'The key "{key}" is wrong. {error}') from error
    others: dict[str, tuple[Callable[[Any], Any], str]] = {
        **_RECIPE,
        "stored_as": _NAME,
        "defaults": (dict, "{width = 64}"),
    }
    if key not in others:
        closest = difflib.get_close_matches(key.replace("-", "_"), [*others, *_OPTIONS], n=1)
        raise SettingError(
            f'It has the unknown key "{key}"' + "".join(f'; "{each}" is the nearest' for each in closest)
        )
    try:
        value = others[key][0](value)
    except (TypeError, ValueError, AttributeError) as error:
        raise SettingError(f'The key "{key}" takes a value such as {others[key][1]}; got {value!r}.') from error
    return {name: _checked(name, each) for name, each in value.items()} if key == "defaults" else value


def overlaid(saved: Keywords, given: Keywords) -> dict[str, Any]:
    """Return a file's keywords as those that are given override them. Bands, types and labels go column by column."""
    replaced = [other for keyword, value in given.items() if value is not None for other in _REPLACES.get(keyword, ())]
    replaced += _PRIVACY * (given.get("private") is False)
    merged = {
        key: {**saved.get(key, {}), **given[key]}
        for key in ("types", "bands", "labels")
        if isinstance(given.get(key), Mapping)
    }
    return {key: value for key, value in saved.items() if key not in replaced} | dict(given) | merged


def with_setting(keywords: Keywords, setting: Keywords) -> dict[str, Any]:
    """Return a request's keywords with another setting on the same inputs, and as monotone."""
    of_old = {*_SETTING, "defaults"} - {DROPPED_INPUTS, "with_protected", "monotone"}
    kept = {key: value for key, value in keywords.items() if key not in of_old}
    return kept | ({"preset": SCORECARD.name} if kept.get("monotone") else {}) | dict(setting)


def in_effect(keywords: Keywords) -> dict[str, Any]:
    """Add the defaults that held when the request was saved, unless it now asks for another kind of model."""
    defaults = keywords.get("defaults", {})
    usual = {key: _OPTIONS[key].default for key in _DECIDE_THE_DEFAULTS} | {"clipping": Privacy.clipping}
    still_hold = all(keywords.get(key, value) == defaults.get(key, value) for key, value in usual.items())
    return {**defaults, **keywords} if still_hold else dict(keywords)


def of(holder: type, keywords: Keywords) -> Any:
    """Make a ``View``, ``Limits`` or ``ReadingOptions`` of the keywords that are its fields."""
    return holder(**{name: keywords[name] for name in holder.__dataclass_fields__ if name in keywords})  # type: ignore[attr-defined]


def request_of(data: str, keywords: Keywords, **front: Any) -> Request:
    """Return the request that some keywords make of a dataset. ``front`` are any other fields of it."""
    keywords, arms = in_effect(keywords), keywords.get(EXTRA_ARMS.keyword)
    return Request(
        data,
        {option.name: keywords[key] for key, option in _SETTING.items() if key in keywords},
        of(View, keywords),
        RUNS.checked(keywords.get(RUNS.keyword, RUNS.default)),
        keywords.get(EVALUATE_ON.keyword, EVALUATE_ON.default),
        keywords.get(BASELINE.keyword),
        None if arms is None else tuple(filter(None, map(str.strip, arms.split(",")))),
        of(Limits, keywords),
        max_total_epsilon=MAX_TOTAL_EPSILON.checked(keywords.get(MAX_TOTAL_EPSILON.keyword)),
        **front,
    )


def keywords_of(request: Request) -> dict[str, Any]:
    """Return the keywords from which ``request_of`` gives a request back."""
    keywords = {key: request.changes.get(option.name) for key, option in _SETTING.items()}
    keywords |= {
        key: getattr(request, key) for key in (RUNS.name, EVALUATE_ON.name, BASELINE.name, MAX_TOTAL_EPSILON.name)
    }
    keywords[EXTRA_ARMS.keyword] = None if request.extra_arms is None else ",".join(request.extra_arms)
    return {
        key: value for key, value in (keywords | vars(request.view) | vars(request.limits)).items() if value is not None
    }


def other_rows(keywords: Keywords, info: DatasetInfo) -> list[str]:
    """Warn if a saved request's file now gives other rows. A stored name ends with the start of their fingerprint."""
    if keywords.get("stored_as", info.fingerprint[:8]).endswith(info.fingerprint[:8]):
        return []
    return ["The file, or the way to read it, has changed since this request was saved, so the figures may differ."]


def as_file(
    store: Store, info: DatasetInfo, keywords: Keywords, source: Keywords, folder: Path | None, **front: Any
) -> bytes:
    """Write a request down, once it is seen to suit the rows. With no folder, the files that it names lie beside it."""
    import tomlkit

    request = request_of(info.about.name, keywords, **front)
    view = resolve_view(info, request.view)
    values = {**keywords, **vars(view), "favourable": view.favourable or POSITIVE}
    defaults = {}
    if info.is_trainable:
        resolved = option_values(resolve_setting(store, info, request))
        defaults = {
            key: resolved[option.name]
            for key, option in _SETTING.items()
            if resolved.get(option.name) not in (None, ()) and option.name not in CONSTRAINT_OPTIONS
        }
        values |= {key: defaults[key] for key in _ALWAYS_WRITTEN if key in defaults}
        defaults = {key: value for key, value in defaults.items() if key in _DECIDE_THE_DEFAULTS or key not in values}

    def item(key: str, value: Any) -> Any:
        if key in _PATHS and value != info.about.name:
            is_placed = folder and (Path(value).is_absolute() or key == SCHEMA.keyword)  # an upload has only a name
            value = Path(os.path.relpath(value, folder)).as_posix() if folder and is_placed else Path(value).name
        if not isinstance(value, Mapping):
            return tomlkit.item(list(value) if isinstance(value, tuple) else value)
        (table := tomlkit.inline_table()).update({name: item("", each) for name, each in value.items()})
        return table

    document = tomlkit.document()
    document.add(
        tomlkit.comment("A dpfair request. Every command takes this file in place of the data, and flags override it.")
    )
    document.add(tomlkit.nl()).add(
        tomlkit.comment("The data, and how to read it. Paths start from this file's folder.")
    )
    for key in (each for each in SOURCE if each in source):
        document[key] = item(key, source[key])
    if "stored_as" in source:
        document["stored_as"] = tomlkit.item(source["stored_as"]).comment(
            "The cache's copy, used if the file is absent"
        )
    for heading, options in _SECTIONS.items():
        chosen = [
            key
            for key, option in options.items()
            if values.get(key) is not None and (values[key] != option.default or key in _ALWAYS_WRITTEN)
        ]
        if chosen:
            document.add(tomlkit.nl()).add(tomlkit.comment(heading))
        for key in chosen:
            meaning = (options[key].choices or {}).get(values[key], "") if key == "favourable" else ""
            document[key] = item(key, values[key]).comment(
                f"{options[key].label}: {meaning.lower()}".removesuffix(": ")
            )
    if defaults:
        document.add(tomlkit.nl()).add(
            tomlkit.comment("The model's other options as they stood, so that no later search changes them")
        )
        document["defaults"] = item("", defaults)
    return tomlkit.dumps(document).encode()
