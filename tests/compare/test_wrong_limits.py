import pytest

import compare
from tests import reference
from tests.compare.outcomes import verdicts


@pytest.mark.parametrize("case", reference.WRONG_LIMITS, ids=lambda case: case.__name__)
def test_every_wrong_limit_disagrees(case):
    result = compare.check(*case(0))
    assert result.verdict == "disagrees"
    if case.__name__.startswith("fast"):
        assert verdicts(result, "marginal") & {"agrees", "approaching"}
        assert "disagrees" not in verdicts(result, "marginal")
        assert "disagrees" in verdicts(result, "dynamics")
