"""Populations for the tests and the benchmarks, and the exact law of a small one."""

from itertools import product

import numpy as np
from scipy.integrate import solve_ivp

from limitcore import Population

SIMULATED_QUEUES = {10: 2.8003, 20: 2.5662, 50: 2.4350, 100: 2.3931}
"""The mean queue under two choices at the load 0.9, ± 0.001, from the notebook of rmf_tool."""


def sir(beta=2.0, infected=0.1):
    transitions = [({"S": -1, "I": 1}, "beta * S * I"), ({"I": -1}, "I")]
    return Population({"S": 1 - infected, "I": infected}, transitions, {"beta": beta})


def sirs():
    """Its total is conserved."""
    moves = ("S", "I", "3 * S * I"), ("I", "R", "I"), ("R", "S", "R")
    return Population({"S": 0.9, "I": 0.1, "R": 0}, [({a: -1, b: 1}, rate) for a, b, rate in moves])


def two_choices(load, levels):
    """xi is the share of the servers that have at least i jobs."""
    names = ["1", *(f"x{i}" for i in range(1, levels + 1)), "0"]
    transitions = []
    for below, name, above in zip(names, names[1:], names[2:], strict=False):
        transitions.append(({name: 1}, f"load * ({below}**2 - {name}**2)"))
        transitions.append(({name: -1}, f"{name} - {above}"))
    return Population(dict.fromkeys(names[1:-1], 0), transitions, {"load": load})


def birth_and_death(birth, death, x0=1.0, **parameters):
    return Population({"x": x0}, [({"x": 1}, birth), ({"x": -1}, death)], parameters)


def inflows(**rates):
    """Each species arrives at its rate and leaves on its own, so its count is Poisson."""
    transitions = [({x: 1}, rate) for x, rate in rates.items()] + [({x: -1}, x) for x in rates]
    return Population(dict.fromkeys(rates, 0), transitions)


def master_equation(start, changes, rates, most, end):
    """Solve for the law of the counts, none of which may pass `most`.

    `rates` takes the time and each species' counts, and lists the total rates.
    """
    states = np.array(list(product(range(most + 1), repeat=len(start))))
    shape = (most + 1,) * len(start)
    targets = [np.ravel_multi_index((states + each).T, shape, mode="clip") for each in changes]

    def slope(t, law):
        change = np.zeros_like(law)
        for target, rate in zip(targets, rates(t, *states.T), strict=True):
            change += np.bincount(target, law * rate, len(law)) - law * rate
        return change

    first = 1.0 * (states == start).all(axis=1)
    return states, solve_ivp(slope, (0, end), first, rtol=1e-10, atol=1e-14).y[:, -1]
