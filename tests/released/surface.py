"""Describes the public surface as data. `python tests/released/surface.py` prints it, to be pinned at a release."""

import inspect
import json

import thorin
import thorin.frontend
import thorin.testing
from thorin.cli.main import _parser

# What the docs name. For a class that is not listed, the name itself is all that is promised.
MEMBERS = {
    "Module": """__init__ run add_pass find_pass interpret call to_llvm build header explain jit gradient dot edit
        build_program world warnings files dialects""",
    "Limits": "__new__ file_size nesting unfolding specialization",
    "ThorinError": "__init__ message span notes",
    "InternalError": "step",
    "Note": "__new__ message span",
    "Span": "file line column",
    "World": """exports nat bool_type unit_type star idx sigma arr pi cn true false unit nat_lit lit index string top
        bot tuple pack extract insert parts part lam define call app annex show error""",
    "Def": "type ops name span",
    "App": "callee arg axiom args",
    "Lam": "var body foreign",
    "Lit": "value",
    "Pack": "size body",
    "Arr": "size body",
    "Extract": "tuple index",
    "Coerce": "value",
    "Idx": "size",
    "Pi": "dom codom",
    "Sort": "level",
    "Pass": "__new__ name run needs leaves",
    "Rewriter": "__init__ run visit rewrite",
    "Dialect": "__init__ op",
    "Op": "evaluate simplify lower emit transfer partials commutative sub",
    "Effect": "execute keeps",
    "TypeOp": "layout llvm_type llvm_literal decode encode",
    "PointerOp": "pointee",
    "Number": "__init__ times apply test choose",
    "Form": "__new__ name violation builds_on",
    "Observer": "before after",
    "Gradient": "vjp",
    "Analysis": """__init__ uses free_variables captures functions blocks function_of params return_param callees
        callers is_value effects call successors predecessors dominator dominates loops block_of""",
    "Call": "callee args",
    "Editor": """__init__ apply add_param set_argument remove_param reorder_params at_start before_call exit_of replace
        inline clone set_callee""",
    "ProgramBuilder": """at error Fn Box Ref Array Ptr Buffer variant function c_function value string undefined var
        global_ box ref array slot alloc free op if_ else_ cond and_ or_ loop block while_ for_ match try_ catch raise_
        return_""",
    "Value": """type named slt sle sgt sge sdiv srem sshr ult ule ugt uge udiv urem ushr sconv uconv bitcast replace
        length unbox get set at""",
    "Variable": "get set type",
    "Function": "return_",
    "Variant": "define",
    "Case": "test payload",
    "Loop": "break_ continue_",
    "Match": "case default",
    "Builder": "value type typed values instr do call",
    "Machine": "write load store require continuation",
}
PATTERNS = "Lit App Axiom Lam Tuple Pack Extract Insert Coerce Idx Sigma Arr Pi Sort".split()


def parameters(function):
    """Each as it is written, without its annotation; a `*` or `/` marks how it must be passed."""
    found = []
    for parameter in inspect.signature(function).parameters.values():
        mark = {parameter.KEYWORD_ONLY: "*, ", parameter.POSITIONAL_ONLY: "/, "}.get(parameter.kind, "")
        found.append(mark + str(parameter.replace(annotation=parameter.empty)))
    return found


def _instances():
    """For the classes whose attributes are set in `__init__`."""
    module = thorin.Module()
    return [module, module.world, thorin.ThorinError(""), thorin.InternalError("", ""), thorin.Op("")]


def names():
    """Each public name, with the parameters of a function, or the positional pattern of a class."""
    found, instances = {}, {type(instance): instance for instance in _instances()}
    for package in thorin, thorin.testing, thorin.frontend:
        for name in package.__all__:
            value, path = getattr(package, name), f"{package.__name__}.{name}"
            found[path] = parameters(value) if inspect.isfunction(value) else []
            if name in PATTERNS:
                found[f"case {path}"] = list(value.__match_args__)
            for member in MEMBERS.get(name, "").split():
                if hasattr(instances.get(value, value), member):
                    method = getattr(value, member, None)
                    found[f"{path}.{member}"] = parameters(method) if inspect.isfunction(method) else []
    return found


def commands():
    """Each command's arguments, with the values that they may take."""
    (subparsers,) = _parser()._subparsers._group_actions
    return {
        f"{name} {flag}": [str(choice) for choice in action.choices or ()]
        for name, parser in subparsers.choices.items()
        for action in parser._actions
        for flag in action.option_strings or [action.metavar]
    }


if __name__ == "__main__":
    tables = {"names": names(), "commands": commands()}
    rows = {key: [f"    {json.dumps(k)}: {json.dumps(v)}" for k, v in table.items()] for key, table in tables.items()}
    print("{\n" + ",\n".join(f'  "{key}": {{\n' + ",\n".join(lines) + "\n  }" for key, lines in rows.items()) + "\n}")
