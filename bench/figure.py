"""One measure of Baton beside its peer."""

import statistics
from dataclasses import dataclass, field
from typing import Literal


@dataclass
class Figure:
    """`baton` and `peer` get one value in each round, so that each ratio is of neighbours in time.

    The target is for Baton's value divided by the peer's. Without one, the figure only informs.
    """

    measure: str
    unit: str
    peer_name: str
    target: float | None
    better: Literal["lower", "higher"] = "lower"
    baton: list[float] = field(default_factory=list)
    peer: list[float] = field(default_factory=list)

    def add(self, baton: float, peer: float) -> None:
        self.baton.append(baton)
        self.peer.append(peer)

    @property
    def ratios(self) -> list[float]:
        return [ours / theirs for ours, theirs in zip(self.baton, self.peer, strict=True)]

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)

    @property
    def met(self) -> bool:
        if self.target is None:
            return True
        return self.ratio <= self.target if self.better == "lower" else self.ratio >= self.target
