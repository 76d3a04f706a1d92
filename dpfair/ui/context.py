"""What the frame hands to every page: who is looking, what they selected, and its stored results. All are values."""

from dataclasses import dataclass, replace
from functools import cached_property

from dpfair.analysis.answer import MainComparison
from dpfair.analysis.arms import Arm, Role
from dpfair.analysis.comparison import Comparison
from dpfair.analysis.exposure import Attack
from dpfair.data.dataset import DatasetInfo
from dpfair.service import results
from dpfair.settings.view import EVERY_ROW, EXTRA_ARMS, TEST_ROWS
from dpfair.store.workspace import Workspace
from dpfair.ui import state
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
class PageContext:
    viewer: Viewer
    selection: Selection
    main: MainComparison
    extra_arms: list[str]
    """The keys of the extra arms that are on show."""

    @property
    def workspace(self) -> Workspace:
        return self.viewer.workspace

    @property
    def info(self) -> DatasetInfo:
        return self.selection.info

    @property
    def all_arms(self) -> Comparison:
        """Every arm that could be shown."""
        return self.main.all_arms

    @property
    def selected_arm(self) -> Arm:
        return self.main.selected_arm

    @cached_property
    def shown(self) -> Comparison:
        """The baseline, the selected arm and the extra arms on show."""
        return self.main.showing(self.extra_arms)

    @cached_property
    def attack(self) -> Attack | None:
        return results.load_attack(self.workspace, self.main)

    @cached_property
    def on_test_rows(self) -> "PageContext":
        """The same choices on the test rows and against Baseline, for the views that set many settings side by side."""
        selection = replace(self.selection, info=self.info.measured_on(TEST_ROWS), baseline=Role.BASELINE)
        return self if selection == self.selection else load_context(self.viewer, selection)

    @cached_property
    def on_every_row(self) -> "PageContext":
        selection = replace(self.selection, info=self.info.measured_on(EVERY_ROW))
        return self if selection == self.selection else load_context(self.viewer, selection)


def load_context(viewer: Viewer, selection: Selection) -> PageContext:
    main = results.load_comparison(
        viewer.workspace, selection.info, selection.setting, selection.runs, selection.view, selection.baseline
    ).in_plain_words()
    wanted = state.read(EXTRA_ARMS.parameter, main.usual_extra_arms, lambda text: text.split(","))
    return PageContext(viewer, selection, main, [key for key in main.extra_arms if key in wanted])
