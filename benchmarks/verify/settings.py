"""The claims and settings of the other benchmarks, each with its fixed ladder and without."""

import zlib
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import limitlab as ll
from benchmarks import verdicts
from benchmarks.outside_claims.__main__ import CLAIMS
from benchmarks.outside_claims.claim import Claim, Runs
from benchmarks.unseen_claims import near, slow
from discrete import mala
from tests import reference

_SIMULATED = ("times", "burn_in", "lag", "names", "log_ratio", "functionals")


class Case(NamedTuple):
    group: str
    name: str
    is_right: bool
    verified: Callable
    checked: Callable


def of_a_claim(claim, group, seed, *, twin):
    seed = zlib.crc32(f"{claim.name} {seed}".encode())
    options = {key: claim.data.options[key] for key in _SIMULATED if key in claim.data.options}
    options |= {key: value for key, value in claim.options.items() if key != "parameter"}
    options |= {"over": claim.data.over, "rng": seed, "progress": False}
    verified = partial(ll.verify, claim.data.chain, claim.wrong if twin else claim.right, **options)

    def checked():
        return claim.result(claim.data(seed), twin=twin, seed=seed)

    return Case(group, claim.name, not twin, verified, checked)


def algorithms(claims):
    return [claim for claim in claims if isinstance(claim.data, Runs)]


def outside(seed):
    """A twin whose mistake is put into finished runs has no algorithm to verify."""
    for claim in algorithms(CLAIMS.values()):
        yield of_a_claim(claim, "outside claims", seed, twin=False)
        if claim.spoil is Claim.spoil:
            yield of_a_claim(claim, "their twins", seed, twin=True)


def near_twins(seed):
    for claim in algorithms(near.CLAIMS):
        yield of_a_claim(claim, "near twins", seed, twin=True)


def slow_limits(seed):
    """Right claims that no size confirms. Each would spend any budget, so it gets a small one."""
    for claim in algorithms(slow.CLAIMS):
        case = of_a_claim(claim, "slow limits", seed, twin=False)
        yield case._replace(verified=partial(case.verified, budget=20))


def samplers(seed):
    """Every third setting on a product target, shifted so that each ℓ has its turn."""
    targets = list(map(ll.ProductTarget, verdicts.POTENTIALS))
    walks = product(targets, verdicts.STARTS, verdicts.WALK_STEPS)
    for target, x0, ell in (each for i, each in enumerate(walks) if i % 3 == i // 3 % 3):

        def checked(target=target, x0=x0, ell=ell):
            runs = reference.chains(target, x0, seed, ell)
            return ll.check(runs, ll.rwm_limit(target, ell=ell, x0=x0))

        walk = ll.RWM(target, ell=ell, x0=x0)
        verified = partial(ll.verify, walk, rng=seed, progress=False)
        start = x0 if isinstance(x0, str | float) else "uniform"
        yield Case("samplers", f"RWM {target.potential} {start} {ell}", True, verified, checked)
    for i, target in enumerate(targets):
        ell = verdicts.LANGEVIN_STEPS[i % 3]

        def checked(target=target, ell=ell):
            options = {"ell": ell, "x0": "stationary", "rng": seed}
            runs = [mala(target, dim=n, save_at=[1], **options) for n in (8, 64, 512)]
            return ll.check(runs, ll.mala_limit(target, ell=ell))

        verified = partial(ll.verify, ll.MALA(target, ell=ell), rng=seed, progress=False)
        yield Case("samplers", f"MALA {target.potential} {ell}", True, verified, checked)


PARTS = {"outside": outside, "near": near_twins, "slow": slow_limits, "samplers": samplers}
