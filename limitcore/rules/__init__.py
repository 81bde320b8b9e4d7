"""Ready-made update rules. Each is a few lines, to use as it is or to copy."""

from limitcore.rules.action_values import q_learning
from limitcore.rules.federated import fedavg, gossip
from limitcore.rules.optimisers import adam, heavy_ball, nesterov, rmsprop, sign_sgd
from limitcore.rules.proximal import projected_sgd, proximal_sgd
from limitcore.rules.temporal_difference import gtd2, td, tdc

__all__ = [
    "adam",
    "fedavg",
    "gossip",
    "gtd2",
    "heavy_ball",
    "nesterov",
    "projected_sgd",
    "proximal_sgd",
    "q_learning",
    "rmsprop",
    "sign_sgd",
    "td",
    "tdc",
]
