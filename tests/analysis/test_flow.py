"""Which lambdas are functions, which are their blocks, and which blocks are in loops."""

from support.small_programs import Program, named

from thorin.analysis.flow import Flow

EXPORT = ".con .extern f(mem: M, n: .I32, k: Return) ="


def flow_of(text):
    program = Program(text)
    return program, Flow(program.world)


def functions(text):
    """Each function with its blocks, itself among them."""
    _, flow = flow_of(text)
    return {function.name: named(set(blocks)) for function, blocks in flow.functions.items()}


DIAMOND = f"""{EXPORT}
    .con join(mem: M, x: .I32) = k (mem, x);
    .con no(mem: M) = join (mem, n);
    .con yes(mem: M) = join (mem, 1I32);
    (no, yes)#(zero n) mem;
"""

CALL = f"""
.con twice(mem: M, x: .I32, j: Return) = j (mem, add (x, x));
{EXPORT}
    .con after(mem: M, y: .I32) = k (mem, pred y);
    twice (mem, n, after);
"""


def test_arms_and_joins_are_blocks_of_the_export():
    assert functions(DIAMOND) == {"f": {"f", "no", "yes", "join"}}


def test_a_lambda_with_a_return_is_a_function_and_its_return_point_a_block_of_the_caller():
    assert functions(CALL) == {"f": {"f", "after"}, "twice": {"twice"}}


def test_a_lambda_that_is_used_as_a_value_is_a_function():
    assert functions("""
    .con .extern f(mem: M, cell: %mem.Ptr0 Return, k: Return) =
        .con stored(mem: M, x: .I32) = k (mem, pred x);
        stored (%mem.store (mem, cell, stored), 1I32);
    """) == {"f": {"f"}, "stored": {"stored"}}


def test_a_lambda_that_two_functions_jump_to_is_a_function():
    spin = ".con spin(mem: M, x: .I32) = spin (mem, pred x); .con .extern f(mem: M) = spin (mem, 1I32);"
    assert functions(spin) == {"f": {"f", "spin"}}
    assert functions(f"{spin} .con .extern g(mem: M) = spin (mem, 2I32);") == {"f": {"f"}, "g": {"g"}, "spin": {"spin"}}


def test_an_export_is_a_function_even_with_one_caller():
    text = ".con .extern g(mem: M) = g mem; .con .extern f(mem: M, n: .I32) = g mem;"
    assert functions(text) == {"f": {"f"}, "g": {"g"}}


def test_a_c_function_is_neither():
    program, flow = flow_of(f".ccon abs[M, .I32, Return]; {EXPORT} abs (mem, n, k);")
    assert named(flow.functions) == {"f": ["f"]} and not flow.is_block(program["abs"])


def test_the_caller_says_which_parameter_is_the_return():
    flow = Flow(Program(CALL).world, return_position=lambda callee: None)
    assert named(flow.functions) == {"f": ["f", "twice"], "after": ["after"]}


def test_a_branch_leads_to_its_arms_and_a_return_nowhere():
    program, flow = flow_of(DIAMOND)
    assert named(flow.successors(program["f"])) == ["no", "yes"]
    assert named(set(flow.predecessors(program["join"]))) == {"no", "yes"}
    assert flow.successors(program["join"]) == flow.predecessors(program["f"]) == []
    assert flow.dominators.parent[program["join"]] is program["f"]


def test_a_call_leads_to_its_return_point_and_not_to_the_callee():
    program, flow = flow_of(CALL)
    assert named(flow.successors(program["f"])) == ["after"]
    assert named(flow.return_of) == {"f": "after", "after": None, "twice": None}


def test_the_return_is_no_data():
    program, flow = flow_of(CALL)
    assert named(flow.data_params(program["twice"])) == ["x"]
    assert named(flow.data_args(program["f"])) == ["n"]
    assert flow.own_return(program["after"]) is program["k"]
    assert program["n"] in flow.values and program["after"] not in flow.values


def test_a_block_is_in_its_innermost_loop():
    _, flow = flow_of(f"""{EXPORT}
    .con outer(mem: M, i: .I32) =
        .con inner(mem: M, j: .I32) =
            .con again(mem: M) = inner (mem, pred j);
            .con next(mem: M) = outer (mem, pred i);
            (again, next)#(zero j) mem;
        .con enter(mem: M) = inner (mem, n);
        .con exit(mem: M) = k (mem, i);
        (enter, exit)#(zero i) mem;
    outer (mem, n);
    """)
    headers = {"outer": "outer", "enter": "outer", "next": "outer", "inner": "inner", "again": "inner"}
    assert named(flow.loops) == headers and named(flow.cyclic) == set(headers)


def test_a_cycle_with_two_entries_is_cyclic_but_no_loop():
    _, flow = flow_of(f"""{EXPORT}
    .con ping(mem: M, i: .I32) = pong (mem, pred i)
    .and .con pong(mem: M, j: .I32) = ping (mem, add (j, n));
    (.cn mem: M = ping (mem, n), .cn mem: M = pong (mem, n))#(zero n) mem;
    """)
    assert flow.loops == {} and named(flow.cyclic) == {"ping", "pong"}


def test_a_function_that_calls_itself_is_no_loop():
    _, flow = flow_of(f"{EXPORT} f (mem, pred n, k);")
    assert flow.loops == {} and flow.cyclic == set()
