"""The forms of LPSA. Code asks what a variant does, and never what it is called."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Variant:
    looks_ahead: bool
    """It takes a second gradient, where the next projection is expected to put the iterate."""
    has_control: bool
    """It subtracts a control variate h from the gradient, and updates h at each projection."""

    @property
    def corrects_bias(self) -> bool:
        return self.looks_ahead or self.has_control


VARIANTS = {
    "plain": Variant(looks_ahead=False, has_control=False),
    "debiased": Variant(looks_ahead=True, has_control=False),
    "proxskip": Variant(looks_ahead=False, has_control=True),
}
