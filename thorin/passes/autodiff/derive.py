"""One derivative, from its parts.

For `f: .Cn [M, x…, .Cn [M, y…]]` it is a `.Cn [M, x…, x…, .Cn [M, y…, y…, .Cn [M, y…, .Cn [M, x…]]]]`, where the second
copy of the arguments and of the results holds the shadows.
"""

from __future__ import annotations

from thorin.analysis.calls import param_types, params_of
from thorin.analysis.census import Census
from thorin.ir.nodes import App, Def, Lam, Pi, is_op
from thorin.ir.world import World
from thorin.passes.autodiff.activity import Activity
from thorin.passes.autodiff.forward import Forward
from thorin.passes.autodiff.hints import hints_from
from thorin.passes.autodiff.isolation import isolate
from thorin.passes.autodiff.origins import Origins
from thorin.passes.autodiff.plan import Plan
from thorin.passes.autodiff.primals import Pullback
from thorin.passes.autodiff.region import Hints, with_shadows
from thorin.passes.autodiff.reverse import Finish, Reverse, needs_of
from thorin.passes.autodiff.saves import Saves
from thorin.passes.autodiff.tape import Arena, Frame, Record, Tape, bytes_type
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
    sweep, _, (base,) = continuation(world, [bytes_type(world)], "forward")
    forward, frame = Thread(world, sweep), Frame(base, Record(world))
    tape = Tape.empty(forward, frame)
    leave, _, outputs = continuation(world, with_shadows(result_types), "leave")
    saves = Saves(Plan(Activity(_analyzed(world, request.arg, leave, arena))), _is_prompt(world, request))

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
    state = Pullback(saves, prologue, Tape(*[prologue.variable(part) for part in position]), frame)
    has_constants = _reverse(state, [narrowed(world, seed) for seed in seeds], finish)

    world.here = request.span
    results, rest = outputs[: len(result_types)], iter(outputs[len(result_types) :])
    leaving.jump(returns, [*results, *[next(rest) if holds_pointer(y.type) else y for y in results], pullback])
    copier = Forward(saves, tape, frame, arena, has_constants)
    start = copier.rewrite(saves.region.start)
    copier.drain()
    arena.retain(forward, *args, *shadows, *saves.region.captured)
    forward.jump(start, [*args, *[shadow for shadow in shadows if holds_pointer(shadow.type)]])
    entry.jump(sweep, [arena.take(entry, base.type, world.nat_lit(frame.record.size))])
    return derivative


def _analyzed(world: World, function: Def, leave: Lam, arena: Arena) -> Origins:
    here, origins = world.here, Origins(isolate(world, function, leave, arena, Hints(set(), {})))
    world.here, hints = here, hints_from(origins)
    return Origins(isolate(world, function, leave, arena, hints)) if any(hints) else origins


def _is_prompt(world: World, request: App) -> bool:
    """Whether each call of the derivative goes straight on to its pullback, and does not keep that."""
    census = world.analysis(Census)

    def pulls_back(after: Def) -> bool:
        if not (isinstance(after, Lam) and after in census.bodies):
            return False
        body, pullback = census.bodies[after], params_of(world, after)[-1]
        only_reads = all(is_op(effect, "%mem.load") for effect in body.effects)
        return only_reads and body.callee is pullback and census.uses[pullback] == 1

    callers = census.callers.get(request, [])
    return census.uses[request] == len(callers) and all(pulls_back(census.bodies[lam].args[-1]) for lam in callers)


def _reverse(pullback: Pullback, seeds: list[Def], finish: Finish) -> Def | None:
    """End the prologue. Returns the flag that chooses between two sweeps, if a loop would test for constants."""
    world, region, prologue = pullback.world, pullback.plan.region, pullback.prologue
    pullback.saves.choose(needs_of(pullback))
    tangents = [seeds[i] for i in pullback.plan.positions(region.entered_by[region.exit])]
    careful = Reverse(pullback, finish, trusts_arguments=False).build()
    if not pullback.tests_in_loops:
        prologue.jump(careful, tangents)
        return None
    flag, quick = pullback.frame.variable(world.bool_type), Reverse(pullback, finish, trusts_arguments=True).build()
    prologue.jump(world.extract(world.tuple([quick, careful]), prologue.load(flag)), tangents)
    return flag


def _rest(world: World, shadows: list[Def]) -> list[Def]:
    """What the gradient has beside numbers: a pointer's is its shadow."""
    return [shadow if holds_pointer(shadow.type) else blank(world, shadow.type) for shadow in shadows]
