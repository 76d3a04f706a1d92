"""An export's model card. It may be published, so it rests on the receipt, noisy counts and public choices alone."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dpfair.analysis.arms import Arm
from dpfair.data.dataset import PROTECTS_A_ROW, DatasetInfo, gives_no_answer
from dpfair.data.matching import MISSING, Matcher
from dpfair.metrics import definitions
from dpfair.metrics.group_metrics import collapsed_rates
from dpfair.metrics.quality import NEAR_CHANCE
from dpfair.privacy.card_counts import CardCounts, Estimate
from dpfair.privacy.receipt import LEFT_OUT, Receipt, delta_warning, too_few_rows
from dpfair.settings.setting import Setting
from dpfair.settings.view import DecisionTerms, View
from dpfair.store.export_folders import CutOff
from dpfair.text import for_markdown
from dpfair.views import checks, constraint, exports, phrases, privacy
from dpfair.views.blocks import Table

_WIDEST_AUC = 0.3
_SELECTED, _POSITIVE = np.array([[0, 1], [0, 1]]), np.array([[0, 0], [1, 1]])
_ERRORS = {"fpr": (_SELECTED, 1 - _POSITIVE), "fnr": (1 - _SELECTED, _POSITIVE), "accuracy": (np.eye(2), 1)}
"""The cells that each rate counts, and those among which it counts them."""


def favoured(terms: DecisionTerms) -> np.ndarray:
    """Return the mask of the cells with the favourable decision."""
    return _SELECTED if terms.favours_positive else 1 - _SELECTED


def written(estimate: Estimate, form: str = ".0%") -> str:
    if math.isnan(estimate.value):
        return "–"
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"


@dataclass(frozen=True)
class Card:
    info: DatasetInfo
    """Only its names and the number trained on are read, and the card declares those public."""
    setting: Setting
    view: View
    receipt: Receipt | None
    rule: CutOff
    counts: CardCounts
    has_schema: bool
    guesses: list[str]
    recipe: Mapping[str, Any]

    @property
    def outcome(self) -> str:
        """What yes means, as the user spelled it and not as most rows do."""
        target, positive = self.recipe["target"], self.recipe["positive"]
        labels = self.recipe["labels"].get(target, {})
        codes, names = Matcher(list(labels)), list(labels.values())
        values = dict.fromkeys(value if (at := codes.find(value)) is None else names[at] for value in positive)
        return f"{target} is {' or '.join(values)}" if positive else self.info.about.outcome

    @property
    def left_out(self) -> list[str]:
        exclusions = self.receipt.exclusions if self.receipt else LEFT_OUT
        return [
            *(exclusions[key] for key in ("search", "runs")),
            exclusions["rows"] if self.info.about.person else f"Several rows from one person: {PROTECTS_A_ROW}.",
            f"The number of {'people' if self.info.about.person else 'rows'} trained on, here and in dpfair's own "
            "runs. The sample rate and the default setting give it away, so someone who knows all the others could "
            "tell whether one more is there.",
            "The columns' names and, under a constraint or per-group clipping, the list of groups, which are public.",
        ]

    @cached_property
    def warnings(self) -> list[str]:
        counts, terms, wanted = self.counts, self.view.terms, self.rule.approve
        auc, given = counts.auc(), counts.rate(None, favoured(terms))
        deserving = counts.rate(None, _POSITIVE if terms.favours_positive else 1 - _POSITIVE)
        near_deserving = wanted or float(np.clip(given.value, deserving.low, deserving.high))
        found: list[str | None] = []
        if wanted and wanted - deserving.high > checks.FAR_MORE_APPROVED:
            found.append(
                f"{100 * wanted:g}% are {terms.favourable}, but only about {deserving.value:.0%} have the outcome that "
                "is taken for the favourable one. The decisions may be the wrong way round."
            )
        if auc.high < 0.5 + NEAR_CHANCE:
            found.append("The model ranks people no better than a coin toss.")
        elif auc.low < 0.5 + NEAR_CHANCE:
            found.append("The noisy counts are too few to show that the model ranks people better than a coin toss.")
        almost_nobody, almost_everybody = collapsed_rates(np.array([given.high, given.low]), near_deserving)
        if almost_nobody[0] or almost_everybody[1]:
            found.append("The model gives nearly everybody the same decision, and has small gaps only for that reason.")
        if wanted and not given.low - exports.SHARE_TOLERANCE <= wanted <= given.high + exports.SHARE_TOLERANCE:
            found.append(
                f"The cut-off aims at {100 * wanted:g}% {terms.favourable}, and gives about {given.value:.0%}."
            )
        if self.setting.constraint:
            arm = Arm("", None, self.setting, receipt=self.receipt)
            found += [constraint.NOT_PROBABILITIES, constraint.unsteered(arm, self.info)]
        elif counts.is_worse_than_constant():
            found.append("The scores are poorly calibrated, and must not be read as probabilities.")
        if receipt := self.receipt:
            population = self.info.population()
            found += [
                delta_warning(receipt.delta, population, receipt.unit),
                too_few_rows(receipt, population, len(counts.inputs)),
            ]
        return list(filter(None, found))

    @cached_property
    def reference(self) -> str | None:
        """The listed group that the user named or, failing that, the most favoured one that is known and large."""
        from dpfair.data.tables.groups import label_of  # which knows a band under either of its names

        counts, wanted = self.counts, re.split(" ?[·,] ?", self.view.reference or "")
        named = [
            group
            for group in counts.groups
            if all(any(not label_of(part, {name: ""}) for part in group.split(" · ")) for name in wanted)
        ]
        if self.view.reference and 0 < len(named) < len(counts.groups):
            return max(named, key=counts.size)
        known = [group for group in counts.groups if MISSING not in group and not gives_no_answer(group)]
        large = [group for group in known if counts.size(group) > 0.02 * counts.size()]
        return max(large, key=lambda group: counts.rate(group, favoured(self.view.terms)).value, default=None)

    def table(self) -> Table:
        counts, terms = self.counts, self.view.terms
        metrics = definitions.all_shown(_ERRORS, terms)
        rows = []
        for group in (None, *counts.groups):
            ratio = "reference" if group and group == self.reference else "–"
            if group and self.reference and group != self.reference:
                ratio = written(counts.ratio(group, self.reference, favoured(terms)), ".2f")
            errors = [
                written(counts.rate(group, *_ERRORS[metric]))
                if counts.size(group, _ERRORS[metric][1]) >= self.view.min_count
                else "–"
                for metric in metrics
            ]
            size = f"{max(round(counts.size(group), -1), 0):,.0f}"
            rows.append([group or "Everyone", size, written(counts.rate(group, favoured(terms))), ratio, *errors])
        rate, *others = (definitions.label_of(metric, terms) for metric in ("favourable_rate", *metrics))
        return Table.of(
            ["Group", "People, about" if self.info.about.person else "Rows, about", rate, "Impact ratio", *others], rows
        )

    def text(self) -> str:
        from jinja2 import Environment, PackageLoader  # no other command than export needs it

        environment = Environment(
            loader=PackageLoader("dpfair.views"), finalize=for_markdown, trim_blocks=True, keep_trailing_newline=True
        )
        noise = ", ".join(f"{deviation:.3g} ({part})" for part, deviation in self.counts.noise.items())
        auc = self.counts.auc()
        return environment.get_template("model_card.md").render(
            card=self,
            about=self.info.about,
            inputs=phrases.sensitive_inputs(self.info, self.setting),
            receipt=self.receipt
            and {**privacy.receipt_lines(self.receipt).items, "Noise on counts of test rows": noise},
            decision=exports.decision_rule(self.rule, is_private=bool(self.receipt)),
            auc=written(auc, ".2f") if auc.high - auc.low < _WIDEST_AUC else "lost in the noise",
            is_additive=not self.setting.network.blocks,
        )
