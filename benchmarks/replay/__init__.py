"""What the benchmarks of verdicts measured, stored so that a rule can be tried in seconds.

`benchmarks/replay/measurements` holds what the rule saw of every setting and claim of the
benchmarks, and of the first 100 repetitions of each verdict in the calibration. So a change to the
rule or its thresholds can be tried on them all without a simulation. The tests do that too. After a
change to what is measured, store them anew: give `--record` to `calibration`, `verdicts`,
`outside_claims` and `unseen_claims`.
"""
