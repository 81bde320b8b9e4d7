"""What a result's checks came to."""


def verdicts(result, kind):
    return {check.verdict for check in result.checks if check.kind == kind}


def named(result, verdict):
    return {c.name.partition(" at t")[0] for c in result.checks if c.verdict == verdict}
