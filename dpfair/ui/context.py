"""What the frame hands to every page: who is looking, what they selected, and its stored results. All are values."""

from dataclasses import dataclass, replace
from functools import cached_property

from dpfair.analysis.answer import Answer
from dpfair.analysis.arms import Role
from dpfair.analysis.request import Request
from dpfair.data.dataset import DatasetInfo
from dpfair.experiment import Experiment
from dpfair.settings.setting import Setting
from dpfair.settings.view import EVERY_ROW, TEST_ROWS
from dpfair.ui import recent, state
from dpfair.ui.address import Address, PrivacyMode, from_address
from dpfair.workspace import Workspace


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
    experiment: Experiment
    choices: Address
    request: Request
    answer: Answer
    rows_wanted: str
    """What the address asks to measure on. Where every row is not stored, ``request`` has the test rows instead."""

    @property
    def workspace(self) -> Workspace:
        return self.viewer.workspace

    @property
    def info(self) -> DatasetInfo:
        return self.answer.info

    @property
    def setting(self) -> Setting | None:
        """The user's setting as it is trained. None for a table of predictions."""
        return self.answer.selected.setting

    @cached_property
    def private_request(self) -> Request:
        """The request with privacy on, even while it is switched off."""
        if self.request.is_private:
            return self.request
        return replace(self.request, changes=self._request_after(privacy=PrivacyMode.EPSILON).changes)

    @cached_property
    def private_setting(self) -> Setting | None:
        return self.setting if self.request.is_private else self.experiment.setting(self.private_request)

    def setting_after(self, **choices: str | None) -> Setting:
        """Return the setting that the user would get by making these choices."""
        return self.experiment.setting(self._request_after(**choices))

    def _request_after(self, **choices: str | None) -> Request:
        address = {parameter: text for parameter, text in {**self.choices, **choices}.items() if text is not None}
        return from_address(address, self.experiment.info)[0]

    @cached_property
    def against_baseline(self) -> "PageContext":
        """The same choices against the model without privacy, for the views that set many settings side by side."""
        return self._asking(replace(self.request, baseline=Role.BASELINE))

    @cached_property
    def on_test_rows(self) -> "PageContext":
        return self._asking(replace(self.request, evaluate_on=TEST_ROWS))

    @cached_property
    def on_every_row(self) -> "PageContext":
        return self._asking(replace(self.request, evaluate_on=self.info.measured_on(EVERY_ROW).evaluate_on))

    def _asking(self, request: Request) -> "PageContext":
        if request == self.request or not self.setting:
            return self
        return replace(self, request=request, answer=_answer(self.experiment, request))


def _answer(experiment: Experiment, request: Request) -> Answer:
    return recent.drawn(experiment.answer(request)).answer


def load_context(viewer: Viewer, dataset: str) -> PageContext:
    """Answer the request that this tab's choices make of a dataset."""
    workspace = viewer.workspace
    versions = [info.fingerprint for info in workspace.dataset_versions(dataset)]
    version = state.valid_choice("rows", workspace.version_to_show(dataset).fingerprint, versions)
    experiment = workspace.open(dataset, version)
    request, invalid = from_address(state.choices(), experiment.info)
    state.drop(invalid)
    state.remember_dataset_choices(dataset)
    page = PageContext(
        viewer, experiment, dict(state.choices()), request, _answer(experiment, request), request.evaluate_on
    )
    return page.on_test_rows if page.answer.comparison.missing else page
