"""Kernel template: LPSA steps on a large regression, one replica at a time.

Between projections the clients are independent. So a few at a time take all their steps up to the
next projection, while their models and rows are in the cache. Their minibatches share the lanes.
They add to the mean as they leave, and receive its image when their turn comes again.
"""

from typing import Any

from discrete.projected import losses_kernel  # noqa: F401
from limitcore.engine import LANES, tiles
from limitcore.engine.draws import lone_state, lone_uniform
from limitcore.engine.lanes import inline, rows

# Generated from the problem. SIZE and SLOTS are a model's size and a minibatch's, with padding.
CLIENTS, GROUP, OUTPUTS, SIZE, BATCH, SLOTS, TILE = 1, 1, 1, 4, 1, 1, 1
WIDTH = SIZE // OUTPUTS
DEBIASED, PROXSKIP, CONSTRAINED, LARGE = False, False, False, False
loss: Any = None
dots: Any = None  # `tiles.products` of a model and a minibatch,
push: Any = None
basis_dots: Any = None  # and of a whole model and four vectors of the feasible basis.
basis_push: Any = None


@inline
def add(to: Any, at: int, keep: float, other: Any, other_at: int, gain: float, count: int) -> None:
    a, b = to[at : at + count], other[other_at : other_at + count]
    for i in range(count):
        a[i] = keep * a[i] + gain * b[i]


@inline
def errors(x: Any, at: int, clients: int, picks: Any, data: Any) -> None:
    """Of each picked row, for the models from x[at] on."""
    table, targets, scores, labels = data
    for client in range(clients):
        for slot in range(client * SLOTS, (client + 1) * SLOTS, TILE):
            dots(table, picks, slot, scores, slot, x, at + client * SIZE)
    for slot in range(clients * SLOTS):
        labels[slot // LANES, 0, slot % LANES] = targets[picks[slot]]
    for block in range(len(scores)):
        loss(rows(scores, block), OUTPUTS, rows(labels, block)[0])


@inline
def move(
    x: Any, at: int, clients: int, picks: Any, later: Any, data: Any, keep: float, gain: float
) -> None:
    """x ← keep x + gain × the minibatch's gradient of the loss."""
    for client in range(clients):
        for b in range(0, SLOTS, TILE):
            slot, own = client * SLOTS + b, at + client * SIZE
            for next_slot in range(slot, min(slot + TILE, len(later)) if LARGE else 0):
                for line in range(0, WIDTH, 8):
                    tiles.prefetch(data[0], later[next_slot] * WIDTH + line)
                tiles.prefetch(data[1], later[next_slot])
            push(data[0], picks, slot, data[2], slot, x, own, 1.0 if b else keep, gain / BATCH)


@inline
def project(geometry: Any, scores: Any) -> None:
    """Turn the clients' mean into its feasible image, and clear it for the next time."""
    _, basis, order, offset, mean, image = geometry
    image[:] = 0.0
    add(image, 0, 1.0, offset if CONSTRAINED else mean, 0, 1.0, SIZE)
    for i in range(0, len(order) if CONSTRAINED else 0, 4):
        basis_dots(basis, order, i, scores, 0, mean, 0)
        basis_push(basis, order, i, scores, 0, image, 0, 1.0, 1.0)
    mean[:] = 0.0


@inline
def receive(x: Any, h: Any, at: int, clients: int, image: Any, gain: float) -> None:
    for own in range(at, at + clients * SIZE, SIZE):
        model, control = x[own : own + SIZE], h[own : own + SIZE]
        for i in range(SIZE):
            if PROXSKIP:
                control[i] += gain * (image[i] - model[i])
            model[i] = image[i]


def advance(
    streams: Any,
    states: Any,
    controls: Any,
    marks: Any,
    picks: Any,
    ahead: Any,
    offsets: Any,
    ridge: float,
    data: Any,
    geometry: Any,
    start: int,
    steps: Any,
) -> None:
    shares, mean, image = geometry[0], geometry[4], geometry[5]
    for replica in range(len(states)):
        bits = streams[replica // LANES, :, replica % LANES]
        x, h = states[replica], controls[replica]
        state, last, projected, gain = lone_state(bits), 0, False, 0.0
        while last < len(steps):
            first, pending, projected = last, projected, False
            while last < min(len(steps), first + len(picks)) and not projected:
                state, coin = lone_uniform(state)
                projected = coin < steps[last, 2]
                for draw in range(1 + DEBIASED):
                    for client in range(CLIENTS):
                        lowest, held = offsets[client], offsets[client + 1] - offsets[client]
                        for b in range(BATCH):
                            state, u = lone_uniform(state)
                            picks[last - first, draw, client * SLOTS + b] = lowest + int(u * held)
                last += 1
            for client in range(0, CLIENTS, GROUP):
                at, clients = client * SIZE, min(GROUP, CLIENTS - client)
                if pending:
                    receive(x, h, at, clients, image, gain)
                for k in range(first, last):
                    eta, lookahead = steps[k, 1], steps[k, 3]
                    own, keep = picks[k - first, 0, client * SLOTS :], 1.0 - eta * ridge
                    more = k + 1 < last
                    later = picks[
                        more * (k + 1 - first), 0, (client + GROUP * (not more)) * SLOTS :
                    ]
                    errors(x, at, clients, own, data)
                    if DEBIASED:
                        add(ahead, 0, 0.0, x, at, 1.0, clients * SIZE)
                        move(
                            ahead, 0, clients, own, later, data, 1.0 + lookahead * ridge, lookahead
                        )
                        own, keep = picks[k - first, 1, client * SLOTS :], 1.0
                        errors(ahead, 0, clients, own, data)
                        add(x, at, 1.0, ahead, 0, -eta * ridge, clients * SIZE)
                    move(x, at, clients, own, later, data, keep, -eta)
                    if PROXSKIP:
                        add(x, at, 1.0, h, at, eta, clients * SIZE)
                for k in range(client, client + clients * projected):
                    add(mean, 0, 1.0, x, k * SIZE, shares[k], SIZE)
            if projected:
                project(geometry, data[2])
                gain = steps[last - 1, 2] / steps[last - 1, 1]
                marks[replica, 0], marks[replica, 1] = marks[replica, 1], steps[last - 1, 0]
        if projected:
            receive(x, h, 0, CLIENTS, image, gain)
        bits[0], bits[1], bits[2], bits[3] = state
