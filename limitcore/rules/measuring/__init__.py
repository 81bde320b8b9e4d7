"""Measure a rule's mean field and noise, by running it with x held still.

Every standard error comes from the spread of 32 independent groups of replicas.

1. The memory's window. A lag is doubled until each entry of the memory has stopped drifting, and
   has no rank correlation with the memory one lag later. The window is twice that lag, and each
   measurement first waits two windows. An entry that never settles, such as a counter, is allowed
   if moving it far ahead leaves the direction unchanged. If the memory goes round a cycle, every
   length is a multiple of its period.
2. The zero. Implicit Euler steps follow the flow x′ = h(x) from x0, and lengthen into Newton steps
   as h proves linear. Every point gets the same noise.
3. The Jacobian comes from central differences, with the same noise on both sides. A sign or an
   indicator needs a wide spacing, and curvature a narrow one. So the spacing starts where h changes
   by a quarter of the noise's standard deviation, and is halved until that no longer changes the
   slope. Richardson's rule removes the error that is left. If no spacing works, h has no Jacobian.
   J is measured once more at the final x*, whose error counts in its own.
4. Σ and the last Newton step come from one long run, cut into blocks of k steps, each at least a
   window long. A block's covariance is kΣ less a constant Γ, and its covariance with the next block
   is Γ/2. Adding the two removes the bias. An axis whose variance cannot be told from 0 is set to
   0.
5. The tail of the direction gets Hill's estimate, at x0 and at x*. At both, the direction must also
   stay the same to 0.5% when η is changed a hundredfold, and when x is let go.
"""
