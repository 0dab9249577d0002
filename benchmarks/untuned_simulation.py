"""Designs that no constant in `core.tuned` was tuned on, held to the targets of those that were.

Never tune on these. If one misses, move it to its job's own list first, and write a new one here.
"""

from importlib import import_module

import inequality_simulation
import ranking_simulation
import uplift_simulation

HEADER = ["Job", "Design", "Its row of that job's table"]

DESIGNS = [
    uplift_simulation.Design(900, 0.3, 0.08),
    uplift_simulation.Design(8000, 0.67, 0.004),
    uplift_simulation.Design(3000, 0.4, 0.03, amounts=0.6, weighted=True),
    uplift_simulation.Design(2500, 0.5, 0.2, clusters=16),
    uplift_simulation.Design(5000, 0.6, 0.02, clusters=24),
    uplift_simulation.Design(3000, 0.4, 0.06, amounts=1.2, confounded=True, predicted=True),
    inequality_simulation.Design("lognormal", 0.75, 120),
    inequality_simulation.Design("lognormal", 1.3, 600),
    inequality_simulation.Design("Pareto", 3.5, 400),
    inequality_simulation.Design("lognormal", 0.7, 1200, 15),
    ranking_simulation.Design(150, 0.45),
    ranking_simulation.Design(6000, 0.008),
    ranking_simulation.Design(1500, 0.15, amounts=0.7, weighted=True),
    ranking_simulation.Design(1200, 0.12, cluster_size=60),
]


def study(design, runs):
    simulation = import_module(type(design).__module__)
    (name, *figures), misses = simulation.study(design, runs)
    return [simulation.__name__.removesuffix("_simulation"), name, "; ".join(figures)], misses
