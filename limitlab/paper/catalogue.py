"""The paper's 16 figures and one of ours: their data, settings and sizes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from matplotlib.axes import Axes

from limitlab.paper import clouds, confirmed, errors, jumps
from limitlab.paper.case import ALPHAS, IID, LINCONS, SYNTHETIC, Case, Data, Options
from limitlab.paper.findings import Finding

Panel = Callable[[Axes], list[Finding]]
Pairs = Sequence[tuple[float, float]]
BETAS = (0.0, 0.2, 0.4, 0.6, 0.8)
_FREQUENT, _RARE = (list(product((1.0, 0.8), betas)) for betas in ((0.0, 0.2), (0.6, 0.8)))
_RUNS, _CLOUD_RUNS, _QUICK_CLOUD_RUNS, _QUICK_STEPS = 5, 100, 50, 20_000


@dataclass(frozen=True)
class Experiment:
    title: str
    data: Data | None
    """None for the quadratic of the last figure."""
    panels: Callable[[Options], list[Panel]]
    method: str


def _mse(data: Data, runs: int) -> Experiment:
    def panels(options: Options) -> list[Panel]:
        rows = ([Case(data, alpha, beta, options) for beta in BETAS] for alpha in ALPHAS)
        common = partial(errors.panel, steps=[2000] * 5, runs=runs, per_projection=False)
        return [partial(common, cases=cases) for cases in rows]

    method = f"{runs} runs of 2,000 steps. Rates are fitted from step 200 on."
    return Experiment("MSE against steps", data, panels, method)


def _projections(data: Data, betas: Sequence[float], most: int) -> Experiment:
    def panels(options: Options) -> list[Panel]:
        longest = min(most, _QUICK_STEPS) if options.quick else most
        steps = np.geomspace(10_000, longest, len(betas)).round(-3).astype(int).tolist()
        cases = [Case(data, 1.0, beta, options) for beta in betas]
        return [partial(errors.panel, cases=cases, steps=steps, runs=_RUNS, per_projection=True)]

    method = (
        f"{_RUNS} runs, from 10,000 steps for the lowest β to {most:,} for the highest "
        f"({_QUICK_STEPS:,} if quick). We take α = 1. Rates are from the last tenfold of steps."
    )
    return Experiment("MSE against projections", data, panels, method)


def _cloud(data: Data, window: tuple[int, int], pairs: Pairs = _FREQUENT) -> Experiment:
    def panels(options: Options) -> list[Panel]:
        runs = _QUICK_CLOUD_RUNS if options.quick else _CLOUD_RUNS
        cases = (Case(data, *pair, options) for pair in pairs)
        return [partial(clouds.panel, case=case, window=window, runs=runs) for case in cases]

    method = (
        f"{_CLOUD_RUNS} runs ({_QUICK_CLOUD_RUNS} if quick), over steps {window[0]:,} to "
        f"{window[1]:,}. The mean square is taken in the limit's own metric."
    )
    return Experiment("Heat map of the rescaled u", data, panels, method)


def _rare(data: Data, pairs: Pairs, options: Options) -> list[Case]:
    return [Case(data, *pair, options, 200 if data is IID else None) for pair in pairs]


def _sawtooth(data: Data, window: tuple[int, int]) -> Experiment:
    def panels(options: Options) -> list[Panel]:
        cases = _rare(data, _RARE, options)
        return [partial(jumps.sawtooth, case=case, window=window, runs=_RUNS) for case in cases]

    method = (
        f"Steps {window[0]:,} to {window[1]:,}. One run is drawn, for at most its last 40 teeth or "
        f"so, and {_RUNS} are measured. Teeth that are lower than the limit's have bent over."
    )
    return Experiment("Sawtooth of the rescaled v", data, panels, method)


def _bias(data: Data, pairs: Pairs = _RARE) -> Experiment:
    def panels(options: Options) -> list[Panel]:
        steps = _QUICK_STEPS if options.quick else 50_000
        cases = _rare(data, pairs, options)
        return [partial(jumps.bias, case=case, steps=steps, runs=_RUNS) for case in cases]

    method = (
        f"{_RUNS} runs of 50,000 steps ({_QUICK_STEPS:,} if quick). The forecast goes on to 10¹²."
    )
    return Experiment("The rescaled u and its bias", data, panels, method)


def _confirmed() -> Experiment:
    def panels(options: Options) -> list[Panel]:
        law = partial(confirmed.law, options=options)
        regimes = (confirmed.DIFFUSION, confirmed.CRITICAL, confirmed.STALLED, confirmed.JUMP)
        more = (confirmed.sawtooth, confirmed.bias)
        return [
            *(partial(law, regime=each) for each in regimes),
            *(partial(each, options=options) for each in more),
        ]

    method = (
        f"It is not in the paper. {confirmed.RUNS:,} runs, with exact leaps, judged at the "
        f"default tolerance ({confirmed.QUICK_RUNS:,} runs and three times the tolerance if quick)."
    )
    return Experiment("Each regime where its limit holds", None, panels, method)


FIGURES = {
    1: _mse(IID, 5),
    2: _cloud(IID, (1800, 2000), _FREQUENT[:2]),
    3: _bias(IID, [(0.8, 0.6)]),
    4: _mse(SYNTHETIC, 10),
    5: _mse(LINCONS, 10),
    6: _cloud(IID, (1800, 2000)),
    7: _cloud(SYNTHETIC, (3000, 4000)),
    8: _cloud(LINCONS, (3000, 4000)),
    9: _sawtooth(IID, (2000, 10_000)),
    10: _sawtooth(SYNTHETIC, (1000, 50_000)),
    11: _sawtooth(LINCONS, (2000, 5000)),
    12: _bias(IID),
    13: _bias(SYNTHETIC),
    14: _bias(LINCONS),
    15: _projections(IID, (0.0, 0.2, 0.4, 0.5, 0.6), 50_000),
    16: _projections(LINCONS, BETAS, 1_000_000),
    17: _confirmed(),
}
