"""What every proposal must satisfy. A new one subclasses `ProposalContract`."""

import inspect
from unittest import mock

import numpy as np
import pytest
from scipy import integrate, stats

from discrete.metropolis.setup import set_up
from limitcore.metropolis.chain import Move
from limitcore.metropolis.hamiltonian import Hamiltonian
from limitcore.metropolis.proposals import BARKER, MALA, RWM, TRANSIENT_MALA, Proposal, RandomWalk
from limitcore.metropolis.step_size import deviation
from limits.metropolis.forecast import SamplerForecast
from limits.metropolis.samplers import limit_of
from limits.metropolis.tuning import stationary_plan
from tests.reference import DOUBLE_WELL
from tests.sampling import Z, mean_z

LARGE = 2048
"""A dimension at which a chain is near its limit."""


def twin(proposal, **changes):
    """The proposal with some members replaced. It takes NumPy's steps, which use them."""
    other = object.__new__(type("Twin", (type(proposal),), {"on_lanes": None} | changes))
    vars(other).update(vars(proposal))
    return other


def cdf_by_quadrature(target):
    x = np.linspace(*target.law.ppf([1e-9, 1 - 1e-9]), 20_001)
    mass = integrate.cumulative_trapezoid(np.exp(-target(x)), x, initial=0)
    return lambda y: np.interp(y, x, mass / mass[-1])


class ProposalContract:
    """Set `proposal` in a subclass whose name starts with Test."""

    proposal = None
    target = DOUBLE_WELL
    """Not Gaussian, and with E V′² ≠ 1, so that no term of a formula drops out."""
    near_its_limit = True
    """At N = `LARGE`. If not, its forecast links the chain to the limit."""
    ell, times = ((0, 0.3), (2, 0.6)), (1, 5.3)

    def plan(self):
        return stationary_plan(self.proposal, self.target, dim=LARGE, ell=None)

    def limit(self, ell):
        return limit_of(self.proposal, self.target, ell=ell, x0="stationary")

    def test_the_chain_leaves_its_target_invariant(self):
        def biased(_, energy, streams, x, size):
            y, correction = self.proposal.propose(energy, streams, x, size)
            return y + size / 4, correction

        def uncorrected(_, *arguments):
            return self.proposal.propose(*arguments)[0], 0.0

        def pvalue(proposal):
            ell = self.target.law.std() / deviation(1.0, 2, proposal.power)
            setup = set_up(proposal, self.target, 2, "stationary", ell)
            run = setup.run([0, 20 / setup.steps_per_time], keep=2, replicas=8192, rng=0)
            first, last = run.values.swapaxes(0, 1)
            assert np.mean(first != last) > 0.5  # A chain that stands still keeps any law.
            return stats.kstest(last.ravel(), cdf_by_quadrature(self.target)).pvalue

        assert pvalue(self.proposal) > 1e-4 > pvalue(twin(self.proposal, propose=biased))
        if not self.proposal.symmetric:
            assert pvalue(twin(self.proposal, propose=uncorrected)) < 1e-4

    @pytest.mark.parametrize("dim", [1, 7, 8])
    def test_compiled_and_numpy_steps_match(self, dim):
        if self.proposal.on_lanes is None:
            pytest.skip("This proposal has no compiled form.")
        setup = set_up(self.proposal, self.target, dim, "stationary", self.ell)
        plain = setup.run(self.times, keep=dim, replicas=45, rng=0, compiled=False)
        with mock.patch.object(type(self.proposal), "propose", None):  # Only NumPy calls it.
            fast = setup.run(self.times, keep=dim, replicas=45, rng=0)
        assert 0 < fast.acceptance[-1] < 1
        np.testing.assert_allclose(fast.values, plain.values, atol=1e-9)
        np.testing.assert_allclose(
            fast.diagnostics.log_ratio, plain.diagnostics.log_ratio, atol=1e-9
        )

    def test_a_step_in_a_large_dimension_has_the_limits_coefficients(self):
        """Each mean may miss by Z standard errors, and by a share N^(−expected_rate) of itself."""
        if not self.near_its_limit:
            assert self.proposal.has_outcomes
            pytest.skip("Its approach is too slow to see.")
        ell = self.proposal.ell_in(self.plan().ell, LARGE)
        setup = set_up(self.proposal, self.target, LARGE, "stationary", ell)
        run = setup.run([0, 1 / setup.steps_per_time], keep=32, replicas=4096, rng=0)
        ratio, moves = run.diagnostics.log_ratio[:, 1], run.values[:, 1] - run.values[:, 0]

        def fits(values, expected):
            allowance = abs(expected) * LARGE**-self.proposal.expected_rate
            return abs(values.mean() - expected) < Z * stats.sem(values) + allowance

        def three_fits(limit):
            law = limit.log_ratio(0)
            return [
                fits(moves.any(axis=1), limit.coefficients(0).acceptance),
                fits(ratio, law.mean()),
                fits((ratio - ratio.mean()) ** 2, law.var()),
            ]

        assert three_fits(self.limit(ell)) == [True] * 3
        assert three_fits(self.limit(1.25 * ell)) == [False] * 3
        if not self.proposal.diffuses:
            return
        # The speed is flat in ℓ at its maximum, so the wrong twin of G is D.
        drift, squared_diffusion, _ = self.limit(ell).coefficients(0)
        squares = np.mean(moves**2, axis=1) * setup.steps_per_time
        assert fits(squares, squared_diffusion)
        assert not fits(squares, drift)

    @pytest.mark.parametrize("factor", [0.3, 1, 1.5])
    def test_in_stationarity_the_limit_is_a_langevin_diffusion(self, factor):
        """G = 2D, and the acceptance rate is E min(1, e^ratio) with E e^ratio = 1."""
        limit = self.limit(factor * self.plan().ell)
        (drift, squared_diffusion, acceptance), law = limit.coefficients(0), limit.log_ratio(0)
        assert squared_diffusion == pytest.approx(2 * drift) or not self.proposal.diffuses
        assert law.mean() == pytest.approx(-law.var() / 2)
        ratio = stats.norm(law.mean(), law.std())
        assert acceptance == pytest.approx(ratio.sf(0) + ratio.expect(np.exp, ub=0))

    @pytest.mark.parametrize("dim", [1, 20])
    def test_the_forecast_is_that_of_real_steps(self, dim):
        if not self.proposal.has_outcomes:
            pytest.skip("This proposal has no forecast.")
        ell = self.plan().ell
        setup = set_up(self.proposal, self.target, dim, "stationary", ell)
        run = setup.run([0, 1 / setup.steps_per_time], keep=dim, replicas=2**16, rng=0)
        chances = np.exp(np.minimum(run.diagnostics.log_ratio[:, 1], 0))
        squares = np.mean(np.diff(run.values, axis=1) ** 2, axis=(1, 2))
        forecast = SamplerForecast.of(self.target, self.proposal)
        right, wrong = forecast.step(ell, dim), forecast.step(0.6 * ell, dim)
        assert max(mean_z(chances, right.acceptance), mean_z(squares, right.jump)) < Z
        assert mean_z(chances, wrong.acceptance) > Z

    def test_the_forecast_tends_to_the_limit(self):
        if not self.proposal.has_outcomes:
            pytest.skip("This proposal has no forecast.")
        ell, forecast = self.plan().ell, SamplerForecast.of(self.target, self.proposal)
        step = forecast.step(ell, 1e12)
        found = step.mean, step.variance, step.acceptance, forecast.speed(ell, step)

        def claimed(limit):
            law, (speed, _, acceptance) = limit.log_ratio(0), limit.coefficients(0)
            return pytest.approx((law.mean(), law.var(), acceptance, speed), rel=5e-3)

        assert found == claimed(self.limit(ell))
        assert found != claimed(self.limit(1.01 * ell))

    def test_the_planned_step_is_the_fastest(self):
        plan = self.plan()
        drift, _, acceptance = self.limit(plan.ell).coefficients(0)
        assert (plan.speed, plan.acceptance) == pytest.approx((drift, acceptance))
        others = [self.limit(k * plan.ell).coefficients(0).drift for k in (0.5, 0.99, 1.01, 2)]
        assert max(others) < plan.speed
        assert plan.curve[:, 2].max() == pytest.approx(plan.speed, rel=1e-3)
        setup = set_up(self.proposal, self.target, LARGE, "stationary", plan.ell)
        assert plan.proposal_sd == pytest.approx(setup.proposal_sd)


class TestRandomWalk(ProposalContract):
    proposal = RWM


class TestLangevin(ProposalContract):
    proposal = MALA


@pytest.mark.slow
class TestBarker(ProposalContract):
    proposal, near_its_limit = BARKER, False


@pytest.mark.slow
class TestHamiltonian(ProposalContract):
    proposal, ell, times = Hamiltonian(1.3), 0.5, (1, 5)


def descendants(kind):
    return {each for child in kind.__subclasses__() for each in (child, *descendants(child))}


def test_no_proposal_is_left_out():
    shipped = {
        kind
        for kind in descendants(Proposal)
        if kind.__module__.startswith(("limitcore.", "limits.", "discrete."))
        and not inspect.isabstract(kind)
    }
    assert RandomWalk in shipped
    # MALA's transient scaling has no best step in stationarity. Its move is under contract.
    covered = {type(suite.proposal) for suite in descendants(ProposalContract)}
    assert shipped <= {*covered, type(TRANSIENT_MALA)}


def test_a_proposal_that_leaves_out_a_part_does_not_borrow_it_from_another():
    with pytest.raises(TypeError, match=r"coefficients.*draw.*log_ratio"):
        type("Bare", (Proposal,), {})()
    lopsided = twin(RWM, symmetric=False, log_density=Move.log_density)
    with pytest.raises(NotImplementedError, match="not symmetric"):
        set_up(lopsided, DOUBLE_WELL, 2, 0.0, 1.0).run([1], replicas=2, rng=0)
