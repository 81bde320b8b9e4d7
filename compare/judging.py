"""The entry points that give verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from compare.distances import samples as sides
from compare.distances.draws import Chains, Draws, as_draws, scalar_draws
from compare.metropolis.hilbert import HilbertFrame
from compare.metropolis.product import SamplerFrame
from compare.pairing import Frame, Request, describe, match_dimensions
from compare.paths.claims import PathFrame
from compare.paths.equation import EquationFrame
from compare.projected.pairing import LPSAFrame
from compare.results import Paths, Result, ToleranceLike, Verdict, as_tolerance
from compare.verdicts.advice import foresight
from compare.verdicts.comparison import LEADING_AXES, Probe, vector_probes
from compare.verdicts.forecast_summary import prospect
from compare.verdicts.ladder import Ladder, to_zero
from compare.verdicts.rule import Rule
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Seed
from limitcore.laws import VectorLaw, from_scipy, scalar_law
from limitcore.metropolis.hilbert import Bridge
from limitcore.run import Run

_FRAMES: tuple[type[Frame], ...] = (LPSAFrame, SamplerFrame, HilbertFrame, EquationFrame, PathFrame)
MOST_RUNGS = 100


def check(
    runs: Run | Sequence[Run],
    limit: Any,
    *,
    tolerance: ToleranceLike = None,
    expected_rate: float | None = None,
    of: str | None = None,
    direction: ArrayLike | None = None,
    x0: Any = None,
    parameter: str | None = None,
    toward: float | None = None,
    rng: Seed = 0,
) -> Result:
    """Do the runs follow the limit, in their marginals and in their dynamics?

    `runs` is one LPSA run, whose saves are the rungs, or a sequence with one run for each rung.
    `limit` comes from `lpsa_limit`, `rwm_limit` or `mala_limit`, or is your own OU process, reset
    process, `JumpDiffusion` or law.

    `of` ("u" or "v") picks the part of an LPSA run, and for a law `direction` the component.
    `x0` says where your own paths were at time 0, if they did not start in stationarity.
    `parameter` and `toward` describe their sizes, as for `judge`.
    """
    tolerance, rng = as_tolerance(tolerance), inputs.seed(rng)
    frame = frame_for(runs, limit, of, direction, x0, tolerance, rng, parameter, toward)
    rule = _rule(frame.ladder, tolerance, expected_rate, rng)
    probes = frame.probes()  # This can add to the frame's notes.
    forecast = prospect(probes, rule.tolerance, frame.forecast_method, frame.ladder.sizes[-1])
    result = _result(rule, probes, frame.description, frame.notes)

    def paths() -> list[Paths]:
        bridge = getattr(limit, "target", None)
        axes = np.eye(bridge.components if isinstance(bridge, Bridge) else 0)
        return [frame.paths(), *(sample_paths(runs, limit, of="path", direction=d) for d in axes)]

    return replace(
        result,
        rates=tuple(frame.rates()),
        forecast=forecast,
        courses=tuple(frame.courses()),
        _runs=tuple(frame.runs),
        _paths=paths,
    )


def sample_paths(
    runs: Run | Sequence[Run],
    limit: Any,
    *,
    of: str | None = None,
    direction: ArrayLike | None = None,
    x0: Any = None,
) -> Paths:
    """A few rescaled paths of the last rung and of the limit, for `figures.paths`.

    For a bridge, `of="path"` gives whole paths at the last save, along `direction`.
    """
    return frame_for(runs, limit, of, direction, x0).paths()


def judge(
    samples: Mapping[float, ArrayLike] | ArrayLike,
    law: Any,
    *,
    tolerance: ToleranceLike = None,
    expected_rate: float | None = None,
    parameter: str = "n",
    toward: float | None = None,
    chains: Chains = None,
    name: str = "sample",
    rng: Seed = 0,
) -> Result:
    """Do your own rescaled samples, keyed by size, tend to this law?

    `law` is one of ours, a frozen SciPy law, or a sample. The sizes tend `toward` 0 or infinity,
    by default to 0 if none is above 1. `parameter` names them; "N" marks a dimension, whose ladder
    may be shorter.

    One sample with no size asks another question: whether these draws have this law.
    """
    law = sides.as_law("law", law)
    if isinstance(samples, Mapping):
        ladder, draws = rungs_of(samples, parameter, toward, chains)
    else:
        ladder, draws = Ladder([1], "", exact=True), [as_draws("samples", samples, chains)]
    return judge_all({name: (draws, law)}, ladder, tolerance, expected_rate, rng)


def judge_all(
    claims: Mapping[str, tuple[Sequence[Draws], Any]],
    ladder: Ladder,
    tolerance: ToleranceLike,
    expected_rate: float | None,
    rng: Seed,
) -> Result:
    """Named quantities, each with its draws on every rung and its law, and one error rate."""
    probes: list[Probe] = []
    for name, (draws, law) in claims.items():
        values = [each.values for each in draws]
        if isinstance(law, VectorLaw) and law.dim > 1:
            for each in draws:
                match_dimensions(law.dim, each.dim)
            probes += vector_probes(name, values, law, designs=draws)
        else:
            checked = [scalar_draws(name, each).values for each in draws]
            probes.append(Probe(name, checked, [scalar_law(law)] * len(draws), designs=draws))
    notes = dict.fromkeys(note for draws, _ in claims.values() for note in draws[-1].notes)
    laws = "; the ".join(dict.fromkeys(describe(law) for _, law in claims.values()))
    return _result(
        _rule(ladder, tolerance, expected_rate, rng), probes, f"Your claim: the {laws}.", [*notes]
    )


def rungs_of(
    samples: Any, parameter: str, toward: float | None, chains: Chains = None
) -> tuple[Ladder, list[Draws]]:
    if not isinstance(samples, Mapping) or not samples:
        raise InputError("samples must map each size to its draws, as in {100: a, 1_000: b}.")
    down = to_zero(toward, [inputs.positive("A size", size) for size in samples])
    sizes = sorted(samples, key=float, reverse=down)
    ladder = Ladder([float(size) for size in sizes], parameter, down)
    return ladder, [as_draws(f"The sample at {ladder.label(n)}", samples[n], chains) for n in sizes]


def frame_for(runs: Any, limit: Any, *options: Any) -> Frame:
    listed = list(runs) if isinstance(runs, Sequence) else [runs]
    if not listed or not all(isinstance(run, Run) for run in listed):
        raise InputError(
            f"runs must be a Run or a list of them, but is {inputs.shown(runs)}. For plain samples "
            "use compare.judge."
        )
    if len({type(run.setup) for run in listed}) > 1:
        raise InputError("The runs of one ladder must come from one algorithm. Check them apart.")
    request = Request(listed, from_scipy(limit), *options)
    for kind in _FRAMES:
        if kind.accepts(request):
            return kind(request)
    raise InputError(
        "limit must come from lpsa_limit or rwm_limit, or be an OU process, a reset process, a "
        f"JumpDiffusion or a law, but is {inputs.shown(limit)}."
    )


def _rule(ladder: Ladder, tolerance: ToleranceLike, rate: float | None, rng: Seed) -> Rule:
    if len(ladder.sizes) > MOST_RUNGS:
        raise InputError(f"The ladder has {len(ladder.sizes)} rungs. Use at most {MOST_RUNGS}.")
    rate = None if rate is None else inputs.positive("expected_rate", rate)
    return Rule(ladder, as_tolerance(tolerance), rate, inputs.seed(rng))


def _result(rule: Rule, probes: Sequence[Probe], limit: str, notes: Sequence[str]) -> Result:
    checks = rule.apply(probes)
    forecast = any(probe.outlook for probe in probes)
    replicas = min(each.rungs[-1].effective or each.rungs[-1].replicas for each in checks)
    notes = [*notes, *foresight(rule.ladder, replicas, rule.tolerance, forecast=forecast)]
    if any(probe.name.endswith(f"axis {LEADING_AXES}") for probe in probes):
        notes.append(
            f"The {LEADING_AXES} leading principal axes were checked, fixed mixes of all, and any "
            "direction in which a search found a gap."
        )
    if any(check.verdict == Verdict.APPROACHING for check in checks):
        notes.append(
            "Approaching is evidence, not confirmation: a wrong limit's distance can fall for a "
            "while too."
        )
    return Result(tuple(checks), limit, tuple(notes))
