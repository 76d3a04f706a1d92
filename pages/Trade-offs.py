"""How the figures move with ε, noise and clipping, and the threshold; and what can be done about a gap."""

import math

import pandas as pd
import streamlit as st

from dpfair.charts import tradeoffs as charts
from dpfair.metrics import curves
from dpfair.metrics.definitions import (
    GAP_METRICS,
    HEADLINE_METRICS,
    METRICS,
    METRICS_AND_GAPS,
    SUMMARY_METRICS,
    format_metric,
)
from dpfair.specs import DEFAULT_RUNS, Setting
from dpfair.study import arms, tradeoffs
from dpfair.study.arm_results import Arm, load_arm
from dpfair.ui import buttons, choices, drawing, frame, parts, remedies, writing
from dpfair.ui.screen import Screen, adopt


def stops(screen: Screen, settings: list[Setting]) -> list[Arm]:
    """These settings' arms, with one button for all that are missing."""
    found = [load_arm(screen.store, screen.info, "", setting, screen.runs) for setting in settings]
    missing = [spec for arm in (screen.whole.arms[0], *found) for spec in arm.missing]
    untrained = sum(bool(arm.missing) for arm in found)
    buttons.train(
        screen,
        missing,
        f"{untrained} of these {len(found)} settings are not trained yet."
        if untrained
        else "Baseline is not trained yet.",
    )
    return found if screen.whole.arms[0].scores else []


def against_epsilon(screen: Screen, private: Setting) -> None:
    found = stops(screen, [arms.at_epsilon(private, epsilon) for epsilon in arms.EPSILON_STOPS])
    if not any(arm.scores for arm in found):
        return
    found.append(screen.whole.arms[0])
    table = tradeoffs.by_setting(screen.whole, found, SUMMARY_METRICS)
    drawing.panel_grid(screen, "epsilon", table, charts.against_epsilon(table))
    writing.note(
        f"Orange is the mean at each ε, with a band from the lowest run to the highest; the dashed line is Baseline. "
        f"A hollow mark selects almost nobody or everybody. All else is as in Your setting ({private.describe()}). "
        f"Decisions: {screen.view.describe()}."
    )
    st.header("The same for each group", anchor=False)
    metric = parts.figure_picker("group_metric", "Metric", [*HEADLINE_METRICS, "accuracy"])
    table = tradeoffs.by_group(screen.whole, found, metric)
    drawing.single(screen, "epsilon-groups", table, charts.groups_against_epsilon(table, metric))
    writing.note("ε runs along the bottom. Test rows are in brackets; † marks too few to enter a gap.")


def choose_cell() -> None:
    for cell in st.session_state["heat-map"]["selection"][charts.CELL]:
        choices.choose(privacy="noise", noise=float(cell["noise"]), clip=float(cell["clip"]))


def noise_by_clip(screen: Screen, private: Setting) -> None:
    figure = parts.figure_picker("figure", "Figure", ["auc", *(key for key in METRICS_AND_GAPS if key != "auc")])
    cells = [(noise, clip) for noise in arms.NOISE_STOPS for clip in arms.CLIP_STOPS]
    found = stops(screen, [arms.at_noise(private, noise).with_privacy(clip_norm=clip) for noise, clip in cells])
    table = pd.DataFrame(cells, columns=["noise", "clip"])
    table = table.merge(tradeoffs.by_setting(screen.whole, found, [figure]), how="left").fillna({"collapsed": False})
    privacy = screen.setting and screen.setting.privacy
    chart = charts.heat_map(table, figure, (privacy.noise_multiplier, privacy.clip_norm) if privacy else None)
    drawing.single(screen, "noise-by-clip", table, chart, key="heat-map", on_select=choose_cell)
    baseline = screen.whole.measured.get(arms.BASELINE)
    writing.note(
        (f"Baseline has {format_metric(baseline.mean(figure), METRICS_AND_GAPS[figure].is_rate)}. " if baseline else "")
        + "Click a cell to make it Your setting on every page. ⚠ selects almost nobody or everybody. "
        f"Network: {private.network.describe()}. Decisions: {screen.view.describe()}."
    )


def bound(name: str, label: str, start: float) -> float:
    value: float = choices.number(
        name, 1.0 if math.isnan(start) else min(max(round(start, 2), 0.0), 1.0), low=0, high=1
    )
    choices.show(
        st.number_input, name, value, label, min_value=0.0, max_value=1.0, step=0.005, format="%.3f", width=210
    )
    return value


def best_choices(screen: Screen, private: Setting) -> None:
    baseline = screen.whole.measured.get(arms.BASELINE)
    if not parts.has_results(screen) or not baseline:
        return
    with st.container(horizontal=True):
        gap = parts.figure_picker("gap", "Gap", GAP_METRICS)
        least_auc = bound("min_auc", "Keep AUC above", baseline.mean("auc") - 0.05)
        most_gap = bound("max_gap", "and the gap below (0 to 1)", baseline.mean(gap) + 0.02)
    assert private.privacy
    runs, delta = min(screen.runs, DEFAULT_RUNS), private.privacy.delta
    with st.spinner("Measuring every stored setting…"):
        stored = tradeoffs.stored_arms(screen.store, screen.info, runs, delta)
        points = tradeoffs.frontier(screen.whole, stored, gap)
    best = tradeoffs.strongest_privacy(points, least_auc, most_gap)
    if best is None:
        writing.statement(["No stored private setting meets both bounds."])
    else:
        figures = f"AUC {best['auc']:.3f}, gap {format_metric(best['gap'], METRICS_AND_GAPS[gap].is_rate)}"
        writing.statement(
            [f"The strongest privacy within both bounds is ε = {best['epsilon']:.3g}: {figures}.", best["setting"]]
        )
        setting = next(arm.setting for arm in stored if arm.describe() == best["setting"])
        if setting and setting.engine == private.engine:
            st.button(
                "Make it Your setting", on_click=adopt, args=(screen, setting), disabled=setting == screen.setting
            )
    drawing.single(screen, "pareto", points, charts.pareto(points, gap, least_auc, most_gap))
    writing.note(
        f"One mark for each stored setting with {runs} or more runs and δ at most {delta:g}. "
        "On the Pareto front, no other private setting is better in both. A choice "
        f"made on test figures flatters itself: expect less on new people. Decisions: {screen.view.describe()}."
    )


def threshold_and_curves(screen: Screen) -> None:
    if not parts.has_results(screen):
        return
    parts.legend(screen.shown)
    table = tradeoffs.by_threshold(screen.shown, ("selection_rate", *(key for key in GAP_METRICS if key != "auc_gap")))
    drawing.panel_grid(
        screen, "threshold", table, charts.against_threshold(table, screen.names, screen.view.threshold), 4
    )
    kinds = {"roc": "ROC curves", "calibration": "Calibration"}
    kind = choices.pick(st.segmented_control, "curve", "By group", kinds, required=True)
    draw = curves.roc if kind == "roc" else curves.calibration
    table = pd.concat(draw(arm).assign(arm=name) for name, arm in screen.shown.measured.items())
    if table.empty:
        st.info("No group has enough rows for this curve, or the scores are not probabilities.")
        return
    axes = (METRICS["fpr"].label, "True positive rate") if kind == "roc" else ("Score", "Share that are yes")
    drawing.single(screen, kind, table, charts.curves_by_group(table, screen.names, *axes, points=kind != "roc"), False)
    reading = (
        "Further above the diagonal ranks better." if kind == "roc" else "On the diagonal, a score of 70% means 70%."
    )
    writing.note(f"{reading} Groups and points below the minimum count are not drawn.")


with frame.page("Trade-offs") as screen:
    parts.heading(screen, "the trade-offs")
    trained = ["Against ε", "Noise × clip", "Best choices"] if screen.private else []
    tab = choices.tabs("tradeoff", [*trained, "Threshold and curves", "Remedies"])
    if tab == "Against ε" and screen.private:
        against_epsilon(screen, screen.private)
    elif tab == "Noise × clip" and screen.private:
        noise_by_clip(screen, screen.private)
    elif tab == "Best choices" and screen.private:
        best_choices(screen, screen.private)
    elif tab == "Threshold and curves":
        threshold_and_curves(screen)
    else:
        remedies.clipping_rules(screen)
        remedies.group_thresholds(screen)
