"""The entry points that give verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from compare import samples as sides
from compare.advice import foresight
from compare.equation_frame import EquationFrame
from compare.frame import Frame, Paths, Request, describe, match_dimensions
from compare.hilbert_frame import HilbertFrame
from compare.ladder import Ladder
from compare.lpsa_frame import LPSAFrame
from compare.path_frame import PathFrame
from compare.probes import LEADING_AXES, Probe, vector_probes
from compare.prospect import prospect
from compare.results import Result, ToleranceLike, Verdict, as_tolerance
from compare.rule import Rule
from compare.sampler_frame import SamplerFrame
from limitcore import InputError, Run, inputs
from limitcore.inputs import Seed
from limitcore.laws import Simulated, SimulatedVector, VectorLaw, is_law, scalar_law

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
    rng: Seed = 0,
) -> Result:
    """Do the runs follow the limit, in their marginals and in their dynamics?

    `runs` is one LPSA run, whose saves are the rungs, or a sequence with one run for each rung.
    `limit` comes from `lpsa_limit`, `rwm_limit` or `mala_limit`, or is your own OU process, reset
    process, `JumpDiffusion` or law.

    `of` ("u" or "v") picks the part of an LPSA run, and for a law `direction` the component.
    `x0` says where your own paths were at time 0, if they did not start in stationarity.
    """
    tolerance, rng = as_tolerance(tolerance), inputs.seed(rng)
    frame = frame_for(runs, limit, of, direction, x0, tolerance, rng)
    rule = _rule(frame.ladder, tolerance, expected_rate, None, rng)
    probes = frame.probes()  # This can add to the frame's notes.
    forecast = prospect(probes, rule.tolerance, frame.forecast_method, frame.ladder.sizes[-1])
    result = _result(rule, probes, frame.description, frame.notes)
    return replace(
        result, rates=tuple(frame.rates()), forecast=forecast, courses=tuple(frame.courses())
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
    samples: Mapping[float, ArrayLike],
    law: Any,
    *,
    tolerance: ToleranceLike = None,
    expected_rate: float | None = None,
    parameter: str = "n",
    toward: float = np.inf,
    chains: int | None = None,
    rng: Seed = 0,
) -> Result:
    """Do your own rescaled samples, keyed by size, tend to this law?

    `law` is one of ours, a frozen SciPy law, or a sample. The sizes tend to infinity, or with
    `toward=0` to zero. `parameter` names them; "N" marks a dimension, whose ladder may be shorter.
    """
    if not isinstance(samples, Mapping) or not samples:
        raise InputError("samples must map each size to its draws, as in {100: a, 1_000: b}.")
    if toward not in (0, np.inf):
        raise InputError(f"toward must be 0 or infinity, but is {inputs.shown(toward)}.")
    sizes = sorted(samples, key=lambda size: inputs.positive("A size", size), reverse=toward == 0)
    ladder = Ladder([float(size) for size in sizes], parameter, toward == 0)
    rule = _rule(ladder, tolerance, expected_rate, chains, rng)
    if not is_law(law):
        sides.refuse_other_objects("law", law)
        others = inputs.array("law", law)
        vectors = others.ndim == 2 and others.shape[1] > 1
        law = SimulatedVector(others) if vectors else Simulated(sides.draws("law", others))
    named = [(f"The sample at {ladder.label(size)}", samples[size]) for size in sizes]
    if isinstance(law, VectorLaw) and law.dim > 1:
        draws = [inputs.array(*pair) for pair in named]
        for (name, _), values in zip(named, draws, strict=True):
            if values.ndim != 2 or values.size == 0:
                raise InputError(
                    f"{name} must have shape (draws, {law.dim}), but has {values.shape}."
                )
            match_dimensions(law.dim, values.shape[1])
        probes = vector_probes("sample", draws, law)
    else:
        draws = [sides.draws(*pair, chains) for pair in named]
        probes = [Probe("sample", draws, [scalar_law(law)] * len(draws))]
    return _result(rule, probes, f"Your claim: the {describe(law)}.", ())


def frame_for(runs: Any, limit: Any, *options: Any) -> Frame:
    listed = list(runs) if isinstance(runs, Sequence) else [runs]
    if not listed or not all(isinstance(run, Run) for run in listed):
        raise InputError(
            f"runs must be a Run or a list of them, but is {inputs.shown(runs)}. For plain samples "
            "use compare.judge."
        )
    if len({type(run.setup) for run in listed}) > 1:
        raise InputError("The runs of one ladder must come from one algorithm. Check them apart.")
    request = Request(listed, limit, *options)
    for kind in _FRAMES:
        if kind.accepts(request):
            return kind(request)
    raise InputError(
        "limit must come from lpsa_limit or rwm_limit, or be an OU process, a reset process, a "
        f"JumpDiffusion or a law, but is {inputs.shown(limit)}."
    )


def _rule(
    ladder: Ladder, tolerance: ToleranceLike, rate: float | None, chains: int | None, rng: Seed
) -> Rule:
    if len(ladder.sizes) > MOST_RUNGS:
        raise InputError(f"The ladder has {len(ladder.sizes)} rungs. Use at most {MOST_RUNGS}.")
    rate = None if rate is None else inputs.positive("expected_rate", rate)
    return Rule(ladder, as_tolerance(tolerance), rate, chains, inputs.seed(rng))


def _result(rule: Rule, probes: Sequence[Probe], limit: str, notes: Sequence[str]) -> Result:
    checks = rule.apply(probes)
    forecast = any(probe.outlook for probe in probes)
    replicas = checks[0].rungs[-1].replicas
    notes = [*notes, *foresight(rule.ladder, replicas, rule.tolerance, forecast=forecast)]
    if any(f"axis {LEADING_AXES}" in probe.name for probe in probes):
        notes.append(
            f"The {LEADING_AXES} leading principal axes were checked, and fixed mixes of all."
        )
    if any(check.verdict == Verdict.APPROACHING for check in checks):
        notes.append(
            "Approaching is evidence, not confirmation: a wrong limit's distance can fall for a "
            "while too."
        )
    return Result(tuple(checks), limit, tuple(notes))
