"""Ready-made update rules. Each is a few lines, to use as it is or to copy."""

from limitcore.rules.federated import fedavg, gossip
from limitcore.rules.optimisers import adam, heavy_ball, nesterov, rmsprop, sign_sgd
from limitcore.rules.temporal_difference import td

__all__ = ["adam", "fedavg", "gossip", "heavy_ball", "nesterov", "rmsprop", "sign_sgd", "td"]
