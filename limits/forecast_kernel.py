"""Kernel template: LPSA's moment recursion, in coordinates where the Hessian is diagonal."""

from typing import Any

import numba
import numpy as np


@numba.njit(error_model="numpy")
def _product(a: Any, b: Any, out: Any) -> None:
    if a.size * b.shape[1] > 500:  # Below that, calling BLAS costs more than the work.
        np.dot(a, b, out)
        return
    out[:] = 0.0
    for i in range(a.shape[0]):
        for k in range(a.shape[1]):
            for j in range(b.shape[1]):
                out[i, j] += a[i, k] * b[k, j]


def advance(
    etas: Any,
    chances: Any,
    curvatures: Any,
    g: Any,
    noise_cov: Any,
    basis: Any,
    cobasis: Any,
    m: Any,
    cov: Any,
    propagator: Any,
    error: Any,
) -> None:
    """`basis` is U with P = U Uᵀ, and `cobasis` is Uᵀ. `error` bounds C's rounding error."""
    dim, rank = basis.shape
    thin, core = np.empty((rank, dim)), np.empty((rank, rank))
    projected, qm = np.empty((dim, dim)), np.empty((dim, 1))
    column = np.empty((rank, 1))
    for k in range(len(etas)):
        eta, p = etas[k], chances[k]
        for i in range(dim):  # m′ = B m − η g and C′ = B C Bᵀ + η² Σ, with B = I − η H
            b = 1.0 - eta * curvatures[i]
            m[i, 0] = b * m[i, 0] - eta * g[i]
            for j in range(dim):
                cov[i, j] = b * (1.0 - eta * curvatures[j]) * cov[i, j] + eta**2 * noise_cov[i, j]
                propagator[i, j] *= b
        # An error in any entry decays no faster than the slowest direction does.
        slowest = max((1.0 - eta * curvatures[0]) ** 2, (1.0 - eta * curvatures[-1]) ** 2)
        error[0] *= slowest
        for i in range(dim):
            error[0] += 2e-16 * abs(cov[i, i])
        if rank == dim:
            continue
        _product(cobasis, m, column)
        _product(basis, column, qm)
        for i in range(dim):  # m = m′ − p Q m′
            qm[i, 0] = m[i, 0] - qm[i, 0]
            m[i, 0] -= p * qm[i, 0]
        _product(cobasis, cov, thin)
        _product(thin, basis, core)
        _product(core, cobasis, thin)
        _product(basis, thin, projected)
        for i in range(dim):  # C = (1 − p) C′ + p P C′ P + p (1 − p) (Q m′)(Q m′)ᵀ
            for j in range(dim):
                cov[i, j] = (1 - p) * (cov[i, j] + p * qm[i, 0] * qm[j, 0]) + p * projected[i, j]
        _product(cobasis, propagator, thin)
        _product(basis, thin, projected)
        for i in range(dim):  # Φ = (I − p Q) B Φ, since the coins are independent of the past
            for j in range(dim):
                propagator[i, j] += p * (projected[i, j] - propagator[i, j])


def gaps(ticks: Any, chances: Any, moments: Any) -> None:
    """The first two moments of the time since the last projection, then of the last whole gap."""
    age, age2, gap, gap2 = moments
    for k in range(len(ticks)):
        tick, p = ticks[k], chances[k]
        age, age2 = age + tick, age2 + tick * (2 * age + tick)
        gap, gap2 = gap + p * (age - gap), gap2 + p * (age2 - gap2)
        age, age2 = (1 - p) * age, (1 - p) * age2
    moments[0], moments[1], moments[2], moments[3] = age, age2, gap, gap2
