"""Figures as a Markdown table and as an SVG chart."""

import math
import statistics
from html import escape

from figure import Figure


def number(value: float) -> str:
    """Three significant digits, and no exponent."""
    digits = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{round(value, digits):,.{max(digits, 0)}f}"


def misses(figures: list[Figure]) -> list[str]:
    return [
        f"{figure.measure}: the ratio {number(figure.ratio)} misses its target of {figure.target:g}"
        for figure in figures
        if figure.target is not None and not figure.met
    ]


def table(figures: list[Figure]) -> str:
    lines = ["| Measure | Baton | Peer | Ratio (range) | Rounds |", "|---|--:|---|--:|--:|"]
    for figure in figures:
        ours, theirs = (number(statistics.median(each)) for each in (figure.baton, figure.peer))
        spread = f"{number(min(figure.ratios))} to {number(max(figure.ratios))}"
        cells = [
            figure.measure,
            f"{ours} {figure.unit}",
            f"{theirs} {figure.unit}: {figure.peer_name}",
            f"{number(figure.ratio)} ({spread})"
            if len(figure.ratios) > 1
            else number(figure.ratio),
            str(len(figure.ratios)),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def chart(figures: list[Figure]) -> str:
    """A bar for each main ratio, on a scale where the peer is 1."""
    shown = [figure for figure in figures if figure.target is not None]
    left, unit, top, row, widest = 400, 260, 50, 26, 1.5
    width, bottom = left + round(unit * widest) + 70, top + row * len(shown)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 15}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="22">Baton divided by its peer. '
        "Shorter is better, but for rates (↑).</text>",
        f'<path d="M{left + unit} {top - 4}V{bottom}" stroke="gray" stroke-dasharray="3"/>',
        f'<text x="{left + unit}" y="{top - 8}" text-anchor="middle" fill="gray">peer</text>',
    ]
    for index, figure in enumerate(shown):
        y = top + row * index
        length = max(1.0, unit * min(figure.ratio, widest))
        label = escape(figure.measure.replace("`", "")) + (
            " ↑" if figure.better == "higher" else ""
        )
        parts += [
            f'<text x="{left - 10}" y="{y + 15}" text-anchor="end">{label}</text>',
            f'<rect x="{left}" y="{y + 3}" width="{length:.1f}" height="16" fill="#3b7dbf"/>',
            f'<text x="{width - 10}" y="{y + 15}" text-anchor="end">{number(figure.ratio)}</text>',
        ]
    return "\n".join([*parts, "</svg>"]) + "\n"
