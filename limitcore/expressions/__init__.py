"""One graph of expressions, for formulas, traced functions and the solver's schemes."""
