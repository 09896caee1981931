"""A pass that counts the calls of each function in a global, and reports to standard error as `main` returns.

thorin-py run examples/adder.thorin --load examples/plugins/profiler.py --add-pass profile
"""

from thorin import MEM_FIRST, Analysis, Editor, Pass, World


def profile(world: World) -> None:
    """Count the calls of each function."""
    analysis, editor = Analysis(world), Editor(world)
    mem, i32, i64 = world.annex("%mem.M"), world.idx(world.nat_lit(2**32)), world.idx(world.nat_lit(0))
    format = world.call("%static.string", world.string(b"%12lu  %s\n"))
    returns = world.cn(world.sigma([mem, i32]))
    type = world.cn(world.sigma([mem, i32, format.type, i64, format.type, returns]))
    dprintf = world.lam(type, "dprintf", foreign=True, fixed=2)
    end = editor.exit_of(world.exports["main"])

    for number, function in enumerate(analysis.functions):
        counter = world.call("%static.var", world.string(b"calls.%d" % number), world.lit(i64, 0))
        calls = editor.at_start(function, "%mem.load", counter)
        more = world.call("%core.wrap.add", world.nat_lit(0), world.tuple([calls, world.lit(i64, 1)]))
        editor.at_start(function, "%mem.store", counter, more)

        label = world.call("%static.string", world.string(f"{function.name or 'λ'} at {function.span}".encode()))
        total = editor.at_start(end, "%mem.load", counter)
        editor.at_start(end, dprintf, world.lit(i32, 2), format, total, label)
    editor.apply()


PROFILE = Pass("profile", profile, needs=(MEM_FIRST,))
