"""What the frame hands to every page: who is looking, what they selected, and its stored results. All are values."""

from dataclasses import dataclass

from dpfair.data.dataset import DatasetInfo
from dpfair.service import Workspace, results
from dpfair.study.arm import Arm
from dpfair.study.comparison import Comparison
from dpfair.ui import url_state
from dpfair.ui.selection import Selection


@dataclass(frozen=True)
class Viewer:
    """One browser tab's workspace and mode."""

    workspace: Workspace
    presenting: bool

    @property
    def may_train(self) -> bool:
        return not self.presenting and not self.workspace.read_only


@dataclass(frozen=True)
class ExtraArms:
    """The arms that are one click away, by their keys in the address, and the keys of those on show."""

    offered: dict[str, Arm]
    shown: list[str]


@dataclass(frozen=True)
class PageContext:
    viewer: Viewer
    selection: Selection
    all_arms: Comparison
    """Every arm that could be shown."""
    selected_arm: Arm
    extra_arms: ExtraArms
    shown: Comparison
    """The baseline, the selected arm and the extra arms on show."""

    @property
    def workspace(self) -> Workspace:
        return self.viewer.workspace

    @property
    def info(self) -> DatasetInfo:
        return self.selection.info


def load_context(viewer: Viewer, selection: Selection) -> PageContext:
    main = results.load_comparison(viewer.workspace, selection.info, selection.setting, selection.runs, selection.view)
    offered = {str(arm.role or position): arm for position, arm in enumerate(main.other_arms)}
    by_default = [] if selection.trainable else list(offered)  # a user's own scores are all shown
    wanted = url_state.read("arms", by_default, lambda text: text.split(","))
    extra_arms = ExtraArms(offered, [key for key in offered if key in wanted])
    shown = main.all_arms.only([main.selected_arm.name, *(offered[key].name for key in extra_arms.shown)])
    return PageContext(viewer, selection, main.all_arms, main.selected_arm, extra_arms, shown)
