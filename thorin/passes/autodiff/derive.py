"""One derivative, from its parts.

For `f: .Cn [M, x…, .Cn [M, y…]]` it is a `.Cn [M, x…, x…, .Cn [M, y…, y…, .Cn [M, y…, .Cn [M, x…]]]]`, where the second
copy of the arguments and of the results holds the shadows.
"""

from __future__ import annotations

from thorin.analysis.calls import param_types, params_of
from thorin.ir.nodes import App, Def, Lam, Pi
from thorin.ir.world import World
from thorin.passes.autodiff.activity import Activity
from thorin.passes.autodiff.forward import Forward
from thorin.passes.autodiff.plan import Plan
from thorin.passes.autodiff.region import isolate, with_shadows
from thorin.passes.autodiff.reverse import Reverse
from thorin.passes.autodiff.tape import Arena, Record, Tape, bytes_type
from thorin.passes.autodiff.values import blank, holds_pointer, narrowed, widened
from thorin.passes.cps import Thread, continuation


def derive(world: World, request: App) -> Lam:
    world.here, type = request.span, request.type
    assert isinstance(type, Pi)
    derivative = world.lam(type, "derivative")
    *params, returns = params_of(world, derivative)
    args, shadows = params[: len(params) // 2], params[len(params) // 2 :]
    *doubled, pullback_type = param_types(world, returns.type)
    result_types = doubled[: len(doubled) // 2]

    # The size of the frame is known only at the end, so it is allocated in front of `sweep`.
    entry = Thread(world, derivative)
    arena = Arena.open(entry)
    sweep, _, (frame,) = continuation(world, [bytes_type(world)], "forward")
    forward = Thread(world, sweep)
    once = Record(world)
    tape = Tape.empty(forward, frame, once)
    leave, _, outputs = continuation(world, with_shadows(result_types), "leave")
    plan = Plan(Activity(isolate(world, request.arg, leave, arena)))

    world.here = request.span
    leaving = Thread(world, leave)
    position = tape.position(leaving)
    assert isinstance(pullback_type, Pi)
    pullback = world.lam(pullback_type, "pullback")
    *seeds, done = params_of(world, pullback)

    def finish(thread: Thread, tangents: list[Def]) -> None:
        arena.hold(thread)
        thread.jump(done, [widened(world, *pair) for pair in zip(tangents, _rest(world, shadows), strict=False)])

    prologue = Thread(world, pullback)
    reverse = Reverse(plan, prologue, Tape(*[prologue.variable(part) for part in position]), frame, once, finish)
    reverse.run([narrowed(world, seed) for seed in seeds])

    world.here = request.span
    results, rest = outputs[: len(result_types)], iter(outputs[len(result_types) :])
    leaving.jump(returns, [*results, *[next(rest) if holds_pointer(y.type) else y for y in results], pullback])
    copier = Forward(reverse, tape, arena)
    start = copier.rewrite(plan.region.start)
    copier.drain()
    forward.jump(start, [*args, *[shadow for shadow in shadows if holds_pointer(shadow.type)]])
    entry.jump(sweep, [arena.take(entry, frame.type, world.nat_lit(once.size))])
    return derivative


def _rest(world: World, shadows: list[Def]) -> list[Def]:
    """What the gradient has beside numbers: a pointer's is its shadow."""
    return [shadow if holds_pointer(shadow.type) else blank(world, shadow.type) for shadow in shadows]
