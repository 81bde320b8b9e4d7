"""The cost of walls and functionals, reactions beside rebop, and callables beside plain loops."""

import argparse
import math
from functools import partial

import numpy as np
import sdeint
from scipy import stats

import limits
from benchmarks.timing import in_turns
from limitcore import FirstPassage, Maximum, Minimum, TimeAverage, text


def ratio(ours, other):
    """The two median times, after a call that may compile."""
    ours(), other()
    return np.median(in_turns(ours, other), axis=0)


def walls():
    yield True, ("Euler steps of an OU process", "ns for a path-step", "× a plain step")
    options = {"x0": 0, "save_at": [1], "dt": 2**-11, "solver": "euler", "threads": 1}

    def run(functional=None, **more):
        equation = limits.JumpDiffusion(drift="-x", diffusion=1, **more)
        return partial(
            limits.solve, equation, functionals=functional and {"f": functional}, **options
        )

    for name, (case, most) in {
        "reflect, one wall": (run(reflect=(-1, None)), 3.5),
        "reflect, two walls": (run(reflect=(-1, 1)), 4),
        "absorb, one wall": (run(absorb=(None, 1)), 2.8),
        "absorb, two walls": (run(absorb=(-1, 1)), 3.4),
        "Maximum": (run(Maximum()), 3.8),
        "Minimum of a formula": (run(Minimum("x**2 - x")), 4.5),
        "FirstPassage": (run(FirstPassage(1)), 6),
        "TimeAverage": (run(TimeAverage("x**2")), 1.8),
    }.items():
        own, plain = ratio(case, run())
        yield own <= most * plain, (name, f"{own * 1e9 / 2**26:.2f}", f"{own / plain:.1f}")


_VILAR = (
    "50 Da>Da,Ma|0.01 Dr>Dr,Mr|500 Dpa>Dpa,Ma|50 Dpr>Dpr,Mr|50 Ma>Ma,A|5 Mr>Mr,R|1 A,Da>Dpa|"
    "50 Dpa>A,Da|1 A,Dr>Dpr|100 Dpr>A,Dr|2 A,R>C|1 C>R|1 A>|0.2 R>|10 Ma>|0.5 Mr>"
)
REACTIONS = {
    "SIR epidemic": ("2e-5 S,I>I,I|0.5 I>R", {"S": 99_900, "I": 100}, 20, 3.2),
    "gene expression": ("25 G>G,M|100 M>M,P|1 M>|1 P>", {"G": 1}, 20, 4.4),
    "Vilar's oscillator": (_VILAR, {"Da": 1, "Dr": 1}, 20, 5.4),
}
"""Each reaction's rate constant, reactants and products. Then the start, the time and the floor."""


def reactions():
    import rebop

    yield True, ("one thread", "ms for a path", "rebop", "× ours", "z of the means")
    for name, (listed, start, until, floor) in REACTIONS.items():
        parsed = [
            (float(k), *([s for s in side.split(",") if s] for side in rest.split(">")))
            for k, rest in map(str.split, listed.split("|"))
        ]
        species = sorted({s for _, *sides in parsed for side in sides for s in side})
        peer, jumps = rebop.Gillespie(), []
        for k, used, made in parsed:
            peer.add_reaction(k, used, made)
            rate = "*".join([repr(k), *(f"x[{species.index(s)}]" for s in used)])
            size = [made.count(s) - used.count(s) for s in species]
            jumps.append(limits.Jump(rate=rate, size=size))
        model, x0 = limits.JumpDiffusion(jumps=jumps), [start.get(s, 0) for s in species]
        ours = partial(limits.solve, model, x0=x0, save_at=[until], replicas=512, rng=0, threads=1)
        whole = dict(zip(species, x0, strict=True))

        def theirs(peer=peer, whole=whole, until=until):
            return [peer.run(whole, tmax=until, nb_steps=1, rng=seed) for seed in range(48)]

        a = ours().values[:, 0]
        b = np.array([[run[s].values[-1] for s in species] for run in theirs()])
        error = np.sqrt(a.var(axis=0) * (1 / len(a) + 1 / len(b))) + 1e-12
        z = np.abs((a.mean(axis=0) - b.mean(axis=0)) / error).max()
        own, other = ratio(ours, theirs) / [len(a), len(b)]
        cells = f"{1e3 * own:.3f}", f"{1e3 * other:.2f}", f"{other / own:.1f}", f"{z:.1f}"
        yield other >= floor * own and z < 4.5, (name, *cells)


def one_path():
    yield True, ("one path", "steps", "sdeint's itoint × ours", "its stratint × ours")
    mix = np.random.default_rng(0).normal(size=(12, 12)) / 8
    for name, noise, y0, floors in (
        ("one noise", lambda y, t: 0.3 * y, 1.0, (0.7, 2.8)),
        ("two that commute", lambda y, t: np.array([[1.5 * y[0], y[0]]]), np.ones(1), (0.6, 1.8)),
        (
            "two that do not",
            lambda y, t: np.array([[1, y[1]], [y[0], 0.3]]),
            np.ones(2),
            (0.55, 1.5),
        ),
        ("twelve that do not", lambda y, t: mix * np.sin(y), np.ones(12), (0.45, 0.6)),
    ):
        for steps, floor in zip((100, 2000), floors, strict=True):
            given = lambda y, t: -y, noise, y0, np.linspace(0, 1, steps + 1)
            pairs = [
                ratio(*(partial(getattr(library, call), *given) for library in (limits, sdeint)))
                for call in ("itoint", "stratint")
            ]
            gains = [other / own for own, other in pairs]
            yield min(gains) >= floor, (name, str(steps), *(f"{gain:.1f}" for gain in gains))


def callables():
    yield True, ("Euler with jumps, one thread", "ns for a path-step", "a NumPy loop × ours")
    paths, steps, rate = 2**15, 256, 2.0

    def loop(drift):
        rng, x, h = np.random.default_rng(0), np.ones((paths, 1)), 1 / steps
        for k in range(steps):
            x = x + drift(k * h, x) * h + 0.3 * x * rng.normal(0, h**0.5, x.shape)
            hit = np.flatnonzero(rng.random(paths) < rate * h)
            x[hit] = x[hit] / 2 + rng.normal(0, 0.5, (len(hit), 1))

    for name, drift, floor in (
        ("traced", lambda t, x: np.cos(t) - x, 1.9),
        ("not traceable", lambda t, x: math.cos(t) - x, 0.34),
    ):
        jump = limits.Jump(
            rate=rate, size=lambda t, x, mark: mark - x / 2, marks=stats.norm(0, 0.5)
        )
        equation = limits.JumpDiffusion(drift=drift, diffusion=lambda t, x: 0.3 * x, jumps=jump)
        options = {"dt": 1 / steps, "solver": "euler", "replicas": paths, "threads": 1}
        ours = partial(limits.solve, equation, x0=1, save_at=[1], **options)
        own, other = ratio(ours, partial(loop, drift))
        yield other >= floor * own, (name, f"{own * 1e9 / paths / steps:.1f}", f"{other / own:.1f}")


def main():
    parts = {part.__name__: part for part in (walls, reactions, one_path, callables)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only, failed = parser.parse_args().only, False
    for part in [parts[only]] if only else parts.values():
        passes, rows = zip(*part(), strict=True)
        print(text.table(rows), end="\n\n", flush=True)
        failed |= not all(passes)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
