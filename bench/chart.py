"""Draws every row's ratio as a dot on a logarithmic axis, with a line for each kind of work."""

import math

from bench.results import (
    CHANNELS_LAST,
    ROW_MAJOR,
    Results,
    Row,
    Suite,
    capped_mean,
    ratios_by_layout,
)

WIDTH, LEFT, RIGHT = 720, 150, 700
TOP, LINE_HEIGHT, FOOTER = 44, 24, 46

COLOURS = {ROW_MAJOR: "#0072b2", CHANNELS_LAST: "#e69f00"}

# A ratio beyond the last tick is drawn on it, so that a few outliers do not squeeze the rest.
HIGHEST_POWER = 3


def draw(results: Results) -> str:
    lines = _lines(results)
    bottom = TOP + LINE_HEIGHT * len(lines)
    lowest = min(ratio for row in results.rows for ratio in row.ratios.values())
    lowest_power = min(math.floor(math.log2(lowest)), -1)

    def position(ratio: float) -> int:
        power = min(math.log2(ratio), HIGHEST_POWER)
        return round(
            LEFT + (RIGHT - LEFT) * (power - lowest_power) / (HIGHEST_POWER - lowest_power)
        )

    shapes = [
        _box(0, 0, WIDTH, bottom + FOOTER, "white"),
        _box(LEFT, TOP, position(1) - LEFT, bottom - TOP, "#fbeeee"),
        *_legend(),
        _text((LEFT + RIGHT) // 2, bottom + 34, "The fastest rival's time over ours", "middle"),
    ]
    for power in range(lowest_power, HIGHEST_POWER + 1):
        x = position(2**power)
        label = f"{2**power:g}x{'+' if power == HIGHEST_POWER else ''}"
        shapes += [
            _box(x, TOP, 1, bottom - TOP, "#555" if power == 0 else "#ddd"),
            _text(x, bottom + 14, label, "middle"),
        ]

    for index, (title, rows) in enumerate(lines.items()):
        top = TOP + LINE_HEIGHT * index
        middle = top + LINE_HEIGHT // 2
        shapes += [_box(LEFT, top, RIGHT - LEFT, 1, "#eee"), _text(LEFT - 10, middle, title, "end")]

        layouts = ratios_by_layout(rows)
        for place, (layout, ratios) in enumerate(layouts.items()):
            y = middle + 8 * place - 4 * (len(layouts) - 1)
            shapes += [_dot(position(ratio), y, COLOURS[layout]) for ratio in ratios.values()]
            shapes.append(_mean_mark(position(capped_mean(ratios.values())), y))

    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + FOOTER}"'
        ' font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, *shapes, "</svg>\n"])


def _lines(results: Results) -> dict[str, list[Row]]:
    lines = {
        "Deployed networks": results.select(Suite.DEPLOYED),
        "Networks: int8": results.select(Suite.QUANTISED),
        "Networks: float32": results.select(Suite.NETWORKS),
        "Networks: bfloat16": results.select(Suite.BFLOAT16),
    }
    for row in results.select(Suite.LAYERS) + results.select(Suite.ODD_LAYERS):
        lines.setdefault(f"Layers: {row.family}", []).append(row)
    return lines | {
        "Gradients": results.select(Suite.GRADIENTS),
        "Training steps": results.select(Suite.TRAINING),
        "One-off conv": results.select(Suite.ONE_OFF),
        "Matrix products": results.select(Suite.PRODUCTS),
        "Other operators": results.select(Suite.OPERATORS),
        "Padding": results.select(Suite.PADS),
    }


def _legend() -> list[str]:
    y = TOP // 2
    return [
        _dot(LEFT + 4, y, COLOURS[ROW_MAJOR]),
        _text(LEFT + 14, y, ROW_MAJOR),
        _dot(LEFT + 104, y, COLOURS[CHANNELS_LAST]),
        _text(LEFT + 114, y, CHANNELS_LAST),
        _mean_mark(LEFT + 224, y),
        _text(LEFT + 234, y, "geometric mean"),
    ]


def _box(x: int, y: int, width: int, height: int, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{colour}"/>'


def _dot(x: int, y: int, colour: str) -> str:
    return f'<circle cx="{x}" cy="{y}" r="3.5" fill="{colour}" opacity=".7"/>'


def _mean_mark(x: int, y: int) -> str:
    return _box(x - 1, y - 5, 2, 10, "black")


def _text(x: int, y: int, text: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y + 4}" text-anchor="{anchor}">{text}</text>'
