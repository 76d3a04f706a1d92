"""What every page is given: the rows, setting and view that the choices amount to."""

from dataclasses import dataclass
from functools import cached_property

from dpfair import hosting
from dpfair.clipping import RULES
from dpfair.data.dataset import DatasetInfo
from dpfair.specs import ACTIVATIONS, DEFAULT_EPSILON, DEFAULT_RUNS, NETWORK_FIELDS, OPTIMIZERS, Setting, View
from dpfair.store import datasets
from dpfair.store.results import Store
from dpfair.study import arms, protocol
from dpfair.study.answer import Answer
from dpfair.study.arm_results import prediction_arms
from dpfair.study.comparison import Comparison
from dpfair.study.comparisons import main_comparison
from dpfair.ui import choices

PRIVACY_MODES = {"none": "None", "epsilon": "Budget ε", "noise": "Noise σ"}
NETWORK_OPTIONS = {"activation": ACTIVATIONS, "optimizer": OPTIMIZERS}


@dataclass(frozen=True)
class Screen:
    store: Store
    info: DatasetInfo
    private: Setting | None
    """Your setting with privacy switched on; None for a table of predictions."""
    whole: Comparison
    """Every arm that could be shown."""
    yours: str
    """The name under which Your setting stands."""
    presenting: bool

    @property
    def view(self) -> View:
        return self.whole.view

    @property
    def setting(self) -> Setting | None:
        return self.whole.arm(self.yours).setting

    @property
    def runs(self) -> int:
        return _runs()

    @property
    def locked(self) -> bool:
        return self.presenting or hosting.read_only()

    @cached_property
    def extras(self) -> dict[str, str]:
        """The arms that are one click away, by their key in the address."""
        others = [arm.name for arm in self.whole.arms[1:] if arm.name != self.yours]
        return {arms.ARM_KEYS.get(name, str(position)): name for position, name in enumerate(others)}

    @cached_property
    def extras_shown(self) -> list[str]:
        wanted = choices.read("arms", [] if self.private else list(self.extras), lambda text: text.split(","))
        return [key for key in self.extras if key in wanted]

    @cached_property
    def shown(self) -> Comparison:
        return self.whole.only([self.yours, *(self.extras[key] for key in self.extras_shown)])

    @property
    def names(self) -> list[str]:
        """The arms on show that have results."""
        return list(self.shown.measured)

    @cached_property
    def answer(self) -> Answer | None:
        both = self.whole.only([self.yours])
        return Answer(both, self.yours) if len(both.measured) == 2 else None


def current(store: Store, name: str, presenting: bool) -> Screen:
    infos = {info.fingerprint: info for info in datasets.infos(store, name)} or {"": datasets.load(name).info}
    studied = [fingerprint for fingerprint, info in infos.items() if store.study(info)]
    info = infos[choices.option("rows", studied[-1] if studied else next(iter(infos)), infos)]
    view = _view(info)
    if info.kind == "predictions":
        scored = prediction_arms(datasets.load(name))
        return Screen(store, info, None, Comparison(info, scored, view), scored[-1].name, presenting)
    mode = choices.option("privacy", "epsilon", PRIVACY_MODES)
    private = _private_setting(store, info, by_noise=mode == "noise")
    setting = arms.changed(private, private=mode != "none")
    return Screen(store, info, private, *main_comparison(store, info, setting, _runs(), view), presenting)


def _runs() -> int:
    return int(choices.number("runs", DEFAULT_RUNS, "runs"))


def _view(info: DatasetInfo) -> View:
    scale = {"low": 0, "high": 1} if info.kind == "training" else {}
    return View(
        threshold=choices.number("threshold", View.threshold, "threshold", **scale),
        match_selection_rate=choices.option("match", False, (False, True)),
        group_by=choices.option("group_by", "", ("", *info.sensitive)) or None,
        min_count=choices.number("min_count", View.min_count, "min_count"),
    )


def _private_setting(store: Store, info: DatasetInfo, by_noise: bool) -> Setting:
    epsilon = choices.number("epsilon", DEFAULT_EPSILON, "target_epsilon")
    noise = choices.number("noise", 1.0, "noise_multiplier")
    network = {
        name: choices.option(name, None, NETWORK_OPTIONS[name])
        if name in NETWORK_OPTIONS
        else choices.number(name, None, name)
        for name in NETWORK_FIELDS
    }
    return protocol.your_setting(
        store,
        info,
        choices.option("protected", True, (False, True)),
        target_epsilon=None if by_noise else epsilon,
        noise_multiplier=noise if by_noise else None,
        clip_norm=choices.number("clip", None, "clip_norm"),
        delta=choices.number("delta", None, "delta"),
        clipping=choices.option("clipping", None, RULES),
        **network,
    )


def adopt(screen: Screen, setting: Setting) -> None:
    """Make a private setting Your setting. Only what differs from the default becomes a choice."""
    privacy = setting.privacy
    assert privacy
    start = protocol.your_setting(screen.store, screen.info, setting.with_protected, clipping=privacy.clipping)
    assert start.privacy
    wanted = {**vars(setting.network), "delta": privacy.delta, "clip": privacy.clip_norm}
    usual = {**vars(start.network), "delta": start.privacy.delta, "clip": start.privacy.clip_norm}
    if privacy.clipping != "standard":  # whose default learning rate depends on all the rest
        usual["learning_rate"] = None
    choices.choose(
        **{name: None if value == usual[name] else value for name, value in wanted.items()},
        privacy="epsilon" if privacy.target_epsilon else "noise",
        epsilon=privacy.target_epsilon,
        noise=privacy.noise_multiplier,
        clipping=None if privacy.clipping == "standard" else privacy.clipping,
        protected=None if setting.with_protected else False,
    )


def forget_dataset_choices() -> None:
    """On moving to another dataset: these mean something else there, or nothing."""
    own = ("rows", "group_by", "threshold", "arms", "min_auc", "max_gap", *NETWORK_FIELDS)
    choices.choose(**dict.fromkeys(own))
