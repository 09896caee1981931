"""The operations of Mim that the native edition spells otherwise."""

from __future__ import annotations

from thorin.syntax.edition import GONE

_ACCUMULATOR = "«i: n; Ts#i»"
_SPELLINGS = {
    "%mem.M": "λ (a: .Nat) = %mem.M",  # one token orders all address spaces
    "%mem.remem": "λ .(a: .Nat)(mem: %mem.M) = %mem.remem mem",
    "%mem.lea": "λ .(n: .Nat, Ts: «n; *», a: .Nat) = %mem.lea (n, Ts, a)",
    "%core.idx_unsafe": "λ (n: .Nat) = %core.idx (⊤:.Nat) 0 n",
    "%core.select": "λ .(T: *)(c: .Bool, t f: T) = (f, t)#c",
    "%core.pe.hlt": "λ .(T: *) = %core.pe.hlt T",
    "%core.pe.run": "λ .(T: *) = %core.pe.run T",
    "%affine.For": f"""λ .(s n: .Nat, Ts: «n; *»)(body: .Cn [.Idx s, {_ACCUMULATOR}, .Cn {_ACCUMULATOR}])
        (exit: .Cn {_ACCUMULATOR})(begin end step: .Idx s, init: {_ACCUMULATOR}): ⊥ =
        %affine.For (s, n, Ts) (begin, end, step, init, body, exit)""",
    "%refly.refine": "λ .(T U: *) = %refly.refine (T, U)",
    "%regex.conj": "λ .(n: .Nat) = %regex.conj n",
    "%regex.disj": "λ .(n: .Nat) = %regex.disj n",
    "%regex.not_": "%regex.complement",
}

# What Mim has in place of a name of 2024.
SUCCESSORS = {
    "%mem.m": "write `⊤:(%mem.M 0)`",
    "%mem.ignore": "select the value with `#1_2`",
    "%mem.rm": "pass `⊤:(%mem.M 0)` as the token",
    "%core.pe.known": "write `%core.pe.is_closed`",
    "%core.zip": "write `%tuple.zip`",
    **{
        f"%compile.{name}": "a pipeline is a `%compile.Phase`, made with `%compile.phases`"
        for name in "Pipeline pipe single_pass_phase passes_to_phase debug_phase default_core_pipeline".split()
    },
}


def respell(name: str) -> str | None:
    return GONE if name in SUCCESSORS else _SPELLINGS.get(name)
