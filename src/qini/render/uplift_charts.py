"""Pictures of an uplift report, and of one on several offers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from qini.core.results import Estimate
from qini.render.charts import (
    REFERENCE,
    ZERO,
    amounts_along,
    finish,
    shares_along_x,
    short,
    style,
    values_and_ends,
)
from qini.uplift import OffersReport, Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.container import Container

    from qini.render.charts import Legend

MAX_MODELS = 6


def _shown_models(report: Report) -> list[str]:
    """Put the leader first in every picture, so that each model has one colour throughout."""
    return list(dict.fromkeys([report.leading_model, *report.ranked_models]))[:MAX_MODELS]


def _bars(ax: Axes, x: list[float], estimates: list[Estimate], place: int) -> Container:
    value, low, high = values_and_ends(estimates)
    return ax.errorbar(x, value, np.array([value - low, high - value]), fmt="o", color=style(place)["color"])


def profit(report: Report, y_label: str, ax: Axes) -> None:
    decision = report.decision
    lines: Legend = []
    for place, name in enumerate(_shown_models(report)):
        plans = report.models[name].plans
        if not plans:
            continue
        shares, profits = [plan.share for plan in plans], [plan.expected_profit for plan in plans]
        if report.terms.share is not None:
            # Every model has the same share, so their bars are set side by side.
            beside = [share + 0.012 * place * (1 if share < 0.5 else -1) for share in shares]
            lines.append((_bars(ax, beside, profits, place), short(name)))
            continue
        (value, low, high), look = values_and_ends(profits), style(place)
        lines.append((ax.plot([0, *shares], [0, *value], **look, zorder=9 - place)[0], short(name)))
        if place == 0:
            ax.fill_between([0, *shares], [0, *low], [0, *high], color=look["color"], alpha=0.14, linewidth=0)
            measured = [plan.profit.value for plan in plans]
            dots = ax.plot(shares, measured, ".", color=look["color"], alpha=0.6)[0]
            lines.append((dots, f"{short(name)}, as measured"))
    everyone = decision.profit_of_everyone.value
    lines.append((ax.plot([0, 1], [0, everyone], **REFERENCE)[0], "Random targeting"))
    if report.terms.share is None:
        point = (0, 0) if decision.action == "nobody" else (decision.share or 0, decision.profit.value)
        lines.append((ax.plot(*point, "o", color="black", zorder=10, clip_on=False)[0], "The action"))
    ax.axhline(0, **ZERO)
    shares_along_x(ax)
    amounts_along(ax.yaxis)
    finish(ax, "Share of people treated, by falling score", short(y_label), lines)


def qini(report: Report, ax: Axes) -> None:
    normalization = report.main_normalization
    lines: Legend = []
    for place, name in enumerate(_shown_models(report)):
        model, look = report.models[name], style(place)
        label = f"{short(name)}: {model.qini[normalization].value:.3g}"
        lines.append((ax.plot(*model.qini_curve, **look, zorder=9 - place)[0], label))
        ax.fill_between(*model.qini_band, color=look["color"], alpha=0.05 if place else 0.14, linewidth=0)
    lines.append((ax.plot([0, 1], [0, model.qini_curve.y[-1]], **REFERENCE)[0], "Random ranking"))
    shares_along_x(ax)
    amounts_along(ax.yaxis)
    finish(ax, "Share of people, by falling score", "Extra outcomes among the treated", lines)
    ax.set_title(f"Qini curves and coefficients ({normalization})", fontsize=10, loc="left")


def bands(report: Report, ax: Axes) -> None:
    name = report.leading_model
    model = report.models[name]
    middles = [(band.start + band.stop) / 2 for band in model.bands]
    uplifts, scores = [band.uplift for band in model.bands], [band.mean_score for band in model.bands]
    lines: Legend = [(_bars(ax, middles, uplifts, 0), "Observed, 95% interval")]
    # Scores on another scale, such as ranks, would flatten what was observed.
    if max(map(abs, scores)) / 5 < np.nan_to_num(np.abs(values_and_ends(uplifts)[1:])).max():
        lines.append((ax.plot(middles, scores, **style(1), marker="s", markersize=3)[0], "Predicted"))
    if report.terms.cost:
        lines.append((ax.axhline(report.terms.break_even, **REFERENCE), "Break-even"))
    ax.axhline(0, **ZERO)
    shares_along_x(ax)
    finish(ax, f"Share of people, by falling {short(name)}", "Uplift in each band", lines)


def balance(report: Report, ax: Axes) -> None:
    lines: Legend = []
    for place, name in enumerate((report.experiment.unbalanced_scores or _shown_models(report))[:MAX_MODELS]):
        points = [((band.start + band.stop) / 2, band.treated_share) for band in report.models[name].bands]
        lines.append((ax.plot(*zip(*points, strict=True), **style(place), marker="o")[0], short(name)))
    shares_along_x(ax)
    ax.set_ylim(0, 1)
    reweighted = ", reweighted" * (report.experiment.propensity is not None)
    finish(ax, "Share of people, by falling score", f"Treated share of each band{reweighted}", lines)


def gain(report: OffersReport, ax: Axes) -> None:
    spends = [0, *(row.spend for row in report.allocations)]
    gains = values_and_ends([row.gain for row in report.allocations])
    value, low, high = (np.append(0, row) for row in gains)
    ax.fill_between(spends, low, high, color=style(0)["color"], alpha=0.14, linewidth=0)
    lines: Legend = [(ax.plot(spends, value, **style(0))[0], "All offers, as measured")]
    if len(report.scores) > 1:
        alone = [0, *(row.gain_of_best_single.value for row in report.allocations)]
        lines.append((ax.plot(spends, alone, **style(1))[0], "Best single offer"))
    lines.append((ax.plot(spends, spends, **REFERENCE)[0], "Break-even"))
    spend, profit = report.allocations[-1].recommended_spend, report.allocations[-1].recommended_profit
    action = ax.plot(spend.value, spend.value + profit.value, "o", color="black", zorder=10)[0]
    lines.append((action, "The action, as expected"))
    amounts_along(ax.xaxis)
    amounts_along(ax.yaxis)
    finish(ax, "Spend", "Gain", lines)
