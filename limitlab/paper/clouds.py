"""Panels of the rescaled u on two random directions, under the limit's contours."""

import numpy as np
from matplotlib.axes import Axes

from figures import style
from limitcore.engine.streams import Source
from limitcore.inputs import Array
from limitcore.laws import root
from limitlab.paper.case import Case
from limitlab.paper.findings import Finding, across_runs, ratio_finding
from limits.projected.forecast import part_moments

_SAVES = 51
_RADII = np.sqrt(-2 * np.log([0.5, 0.05]))
"""Of the contours that hold 50% and 95% of a Gaussian in the plane."""


def panel(ax: Axes, case: Case, window: tuple[int, int], runs: int) -> list[Finding]:
    feasible, schedule = case.problem.feasible, case.schedule
    normals = Source(case.options.seed, "directions").generator().normal(size=(feasible.size, 2))
    plane = np.linalg.qr(feasible.projector @ normals)[0]
    saves = np.linspace(*window, _SAVES).astype(np.int64)
    points = case.run(saves, runs, lambda x: case.error(x) @ plane).values
    points = points / np.sqrt(schedule.step_size(saves))[:, None]

    middle, cov = saves[_SAVES // 2], plane.T @ case.limit.u.cov() @ plane
    forecast, moments = case.forecast([middle]), []
    for i, eta in enumerate(schedule.step_size(forecast.times)):
        mean, spread = part_moments(forecast, "u", i)
        inside = plane.T @ spread.basis
        centre = (mean - case.limit.optimum) @ plane / np.sqrt(eta)
        moments.append((centre, inside @ spread.core @ inside.T / eta))

    style.prepare(ax, case.title, "(u − x*)/√η, direction 1", "direction 2")
    flat, ring = points.reshape(-1, 2), _RADII[1] * np.sqrt(np.diag(cov))
    corners = np.vstack([np.quantile(flat, [0.001, 0.999], axis=0), -ring, ring])
    centre, reach = (corners.min(0) + corners.max(0)) / 2, 0.56 * np.ptp(corners, axis=0).max()
    box, (x, y) = (centre[:, None] + [-reach, reach]).tolist(), flat.T
    image = ax.hist2d(x, y, bins=40, range=box, density=True, cmap="Blues")[3]
    image.set_rasterized(True)
    bar = ax.figure.colorbar(image, ax=ax, label="density of the runs", shrink=0.85)
    style.finish_right(ax, bar.ax)
    _contours(ax, np.zeros(2), cov, style.ink(), "-", "limit, 50% and 95%")
    if forecast.reliable[0]:
        _contours(ax, *moments[0], style.SECOND, "--", "forecast")
    ax.set(xlim=box[0], ylim=box[1], aspect="equal")
    style.finish(ax)

    inverse = np.linalg.inv(cov)
    ratios = np.array([np.sum(inverse * (c + np.outer(m, m))) / 2 for m, c in moments])
    offset = np.sqrt(flat.mean(axis=0) @ inverse @ flat.mean(axis=0))
    remark = (
        f"The cloud is {offset:.2g} of the limit's standard deviations off centre, with "
        f"{np.sum(inverse * np.cov(flat.T)) / 2:.2g} times its variance."
    )
    measured = across_runs(np.sum(points @ inverse * points, axis=2).mean(axis=1) / 2)
    return [ratio_finding(case, "mean square over the limit's", measured, forecast, ratios, remark)]


def _contours(ax: Axes, mean: Array, cov: Array, colour: str, dashes: str, label: str) -> None:
    angles = np.linspace(0, 2 * np.pi, 100)
    ring = root(cov) @ [np.cos(angles), np.sin(angles)]
    for radius, name in zip(_RADII, (label, None), strict=True):
        ax.plot(*(mean[:, None] + radius * ring), dashes, color=colour, linewidth=1.1, label=name)
