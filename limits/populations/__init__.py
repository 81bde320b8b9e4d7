"""The limits of a population: its ODE, the fluctuations about it, and the mean's term in 1/N."""
