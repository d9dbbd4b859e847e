"""Runs the demo on a terminal, and draws a moment of its rollout as docs/rollout.svg."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
from contextlib import suppress
from html import escape
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COLUMNS = 100
COLOURS = {"31": "#f47067", "32": "#57ab5a", "33": "#daaa3f", "36": "#39c5cf"}
PLAIN = "#d1d7e0"


def record() -> str:
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 40, COLUMNS, 0, 0))
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""}
    demo = subprocess.Popen(["make", "-s", "-C", ROOT, "demo"], stdout=terminal, env=environment)
    os.close(terminal)
    output = bytearray()
    with suppress(OSError):  # The other end has closed.
        while piece := os.read(screen, 65536):
            output += piece
    if demo.wait():
        raise SystemExit("the demo failed")
    return output.decode().replace("\r\n", "\n")


def choose(output: str) -> list[str]:
    """The command, and the middle one of the frames that show the last wave moving."""
    frames = [frame for frame in re.split(r"\r\033\[\d+A", output) if "wave 3 of 3" in frame]
    frame = re.sub(r"\033\[[KJ]", "", frames[len(frames) // 2])
    return ["$ baton rollout status deployment-controller --watch", *frame.rstrip().split("\n")]


def draw(lines: list[str]) -> str:
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{COLUMNS * 8 + 30}" '
        f'height="{len(lines) * 18 + 24}" font-family="monospace" font-size="13">',
        '<rect width="100%" height="100%" rx="6" fill="#22272e"/>',
    ]
    for row, line in enumerate(lines):
        pieces = re.split(r"\033\[(\d+)m", "\033[0m" + line)[1:]
        spans = (
            f'<tspan fill="{COLOURS.get(code, PLAIN)}">{escape(text)}</tspan>'
            for code, text in zip(pieces[::2], pieces[1::2], strict=True)
            if text
        )
        parts.append(
            f'<text x="15" y="{25 + row * 18}" xml:space="preserve">{"".join(spans)}</text>'
        )
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    (ROOT / "docs/rollout.svg").write_text(draw(choose(record())))
