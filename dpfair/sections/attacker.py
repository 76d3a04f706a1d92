"""The Privacy page's pictures of what the guarantee allows the best possible attacker."""

from dpfair.charts import attack as charts
from dpfair.charts.panels import Panel
from dpfair.data.dataset import DatasetInfo
from dpfair.privacy.receipt import Budget
from dpfair.sections import page_parts, receipts
from dpfair.sections.blocks import Block, Chart, Note, Statement

WHO_THE_ATTACKER_IS = Note(
    "These bounds hold for an attacker who knows every other row and sees every training step. They come from "
    "the mechanism's whole privacy curve, which says much more than the one pair (ε, δ) does."
)


def out_of_a_hundred(budget: Budget) -> list[Block]:
    """Return each bound as a sentence, and as so many filled dots among a hundred."""
    blocks: list[Block] = []
    for bound in receipts.attack_bounds(budget):
        blocks += [
            Statement([f"At most {bound.out_of_a_hundred} in 100", bound.sentence]),
            _dots(bound.out_of_a_hundred),
        ]
    return blocks


def curve(info: DatasetInfo, budget: Budget) -> Chart:
    """Return the share of training rows found against the share of other rows wrongly picked."""
    table = charts.bound(budget)
    return Chart(
        lambda font_size: [Panel.of(charts.curve(table))],
        download=page_parts.download(info, "attack", table, is_measured=False),
    )


def _dots(count: int) -> Chart:
    return Chart(lambda font_size: [Panel.of(charts.in_a_hundred(count))])
