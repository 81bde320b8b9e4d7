"""What an update rule takes from a schedule."""

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.schedule import Schedule


def checked_schedule(schedule: Schedule) -> Schedule:
    inputs.instance("schedule", schedule, Schedule, "a Schedule(eta0=…, alpha=…)")
    if (schedule.beta, schedule.gamma, schedule.variant, schedule.interval) != (
        0,
        1,
        "plain",
        None,
    ):
        raise InputError(
            "An update rule has no projections, so its schedule takes only eta0 and alpha. Leave "
            "the rest out."
        )
    return schedule


def in_words(schedule: Schedule) -> str:
    falling = {0.0: "", 1.0: "/n"}.get(schedule.alpha, f"/n^{schedule.alpha:.4g}")
    return f"η = {schedule.eta0:.4g}{falling}"
