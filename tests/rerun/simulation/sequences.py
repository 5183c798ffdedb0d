"""The moves of the stateful test, drawn from a plain seed. That is several times faster, and does not shrink."""

import random

from tests.rerun.simulation.world import MOVES, SETUP, WORK, World

_WEIGHTS = {"watch": 3, "resubmit": 2, "advance": 7, "interleave": 2, "end_jobs": 2}
MOST_MOVES = 30


def run_sequence(seed, trace=None):
    chance = random.Random(seed)

    def drawn(choices):
        return {name: chance.choice(values) for name, values in choices.items()}

    world = World([drawn(WORK) for _ in range(chance.randint(2, 5))], **drawn(SETUP))
    try:
        for name in chance.choices(list(MOVES), [_WEIGHTS.get(name, 1) for name in MOVES], k=MOST_MOVES):
            arguments = drawn(MOVES[name])
            if trace:
                trace(world, name, arguments)
            getattr(world, name)(**arguments)
        world.conclude()
    finally:
        world.close()
    return world
