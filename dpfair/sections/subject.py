"""What an Overview is about, and the medium that it is built for."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from dpfair.sections.blocks import Block, Command, Heading
from dpfair.study.arm import Arm
from dpfair.study.comparison import Comparison
from dpfair.study.exposure import Attack
from dpfair.study.findings import Findings, findings_for


class Medium(Enum):
    PAGE = auto()
    PRESENTATION = auto()
    """The page in Present mode, whose large type leaves less room."""
    REPORT = auto()
    TERMINAL = auto()


SCREEN = (Medium.PAGE, Medium.PRESENTATION)


@dataclass(frozen=True)
class Subject:
    comparison: Comparison
    featured: tuple[str, ...]
    """The arms that get findings, tables and a receipt. The last gives the title and the headline numbers."""
    medium: Medium
    command: Command | None = None
    """The command that makes a report again. There is none for arms that were put together in Python."""
    attack: Attack | None = None
    """What is stored of the attack on the last featured arm."""

    @property
    def featured_arms(self) -> list[Arm]:
        return [self.comparison.arm(name) for name in self.featured]

    @property
    def on_screen(self) -> bool:
        return self.medium in SCREEN

    @cached_property
    def findings(self) -> list[Findings]:
        """The findings of each featured arm that can be compared with the baseline."""
        return [found for name in self.featured if (found := findings_for(self.comparison, name))]

    @property
    def main_findings(self) -> Findings | None:
        """Those of the last featured arm."""
        return next((found for found in self.findings if found.name == self.featured[-1]), None)

    def subheading(self, findings: Findings) -> list[Block]:
        """Say which pair of arms follows, where there are several."""
        if len(self.findings) < 2:
            return []
        return [Heading(f"{findings.name} against {findings.baseline.mention}", level=3)]
