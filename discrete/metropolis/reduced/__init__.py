"""The reduced chain: random-walk Metropolis at the cost of what Ψ reads, and not of N.

In u = x/λ the energy is ‖u‖²/2 + Ψ, and a proposal adds δ times a standard normal vector. Suppose
that Ψ reads only k orthonormal directions, the *active* ones. The other n = N − k, the *tail*, then
enter the acceptance ratio through their length alone, and every rotation treats them alike.

So between two saves, the tail is held as two numbers: its part α *along* its own direction at the
save before, and the length ρ of its part *across* that. A proposal takes them to

    α + δ z₁    and    √((ρ + δ z₂)² + δ² χ²),

with standard normal z₁ and z₂, and χ² of n − 2 degrees of freedom. By symmetry, the part across
points in a uniformly random direction. At a save that direction is drawn, as far as the records can
see it. The joint law of all the saves is thus that of the full chain, from any start, and nothing
here knows of the limit N → ∞.

- A Gaussian product target is the case Ψ = 0.
- A bridge's Ψ is an integral by the midpoint rule, on N points or more. On K points it reads just
  K directions, each the sum of the modes that coincide there. The reduced chain is exact for that
  coarser integral, whose error falls like 1/K². The recorded paths keep all N modes.
- A callable Ψ is given the first K modes.

The last two are approximations, which `compare.check` tries against the full chain.
"""
