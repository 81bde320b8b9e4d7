"""The diffusion limits of Metropolis samplers, and the plans that follow from them.

How each limit is solved, and its error:

- Quadratic V, from a point or a Gaussian: Z stays Gaussian, and an ODE gives its law to about
  10⁻¹⁰.
- Any V, in stationarity: The target, by quadrature.
- Any V, the law at one time: The Fokker–Planck equation. Cells and steps are halved, from 512 up to
  8,192 cells, until two solutions are within 10⁻⁴ in KS. Their gap is `error`, and is about four
  times the true one.
- Any V, its increments, correlations, paths: 2¹⁸ particles take Euler steps of 0.01, with that
  equation's a and b. With `solver="particles"` they estimate their own. The step is halved, up to
  five times, until doubling it moves the law by less than 0.003 standard deviations.
- HMC's increments, correlations, paths: 2¹⁸ particles follow the flow by a fourth-order Runge–Kutta
  method. A lag over 8 takes fewer. A particle's steps are doubled until it keeps its energy to
  about 10⁻⁵.
- Hilbert target: 2¹⁷ paths of the first modes, with exact OU steps and Heun's method for Ψ. A
  coarser solution, with half the modes and twice the step, takes the same noise. Both are refined
  until means and standard deviations agree to 1%. A costly solution takes fewer paths, down to 2¹⁴.
"""
