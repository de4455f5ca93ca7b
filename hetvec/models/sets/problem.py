"""A classification problem whose rows stand for small graphs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from hetvec.models.base import ClassProblem

if TYPE_CHECKING:
    import numpy as np

    from hetvec.graph.sets import GraphSet


@dataclass(frozen=True, eq=False, kw_only=True)
class GraphProblem(ClassProblem):
    """To a method that does not know of sets, these are nodes joined to their members.

    `held_out` lists the graphs that validate or test, which pre-training must not have seen.
    """

    graphs: GraphSet
    held_out: np.ndarray
