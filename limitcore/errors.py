"""What limitlab raises and warns with."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and a remedy."""


class DivergenceError(InputError):
    """A replica left the floating-point range, so the settings cannot be simulated."""


class LimitWarning(UserWarning):
    """The work can go on, but the theory promises less than the user may think."""
