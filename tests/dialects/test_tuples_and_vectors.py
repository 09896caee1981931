"""`%tuple` and `%vec`."""

from functools import reduce

import pytest
from support.mim import assert_refused_at_its_line, mim, refusal, results
from support.syntax_checks import assert_round_trip

FOLDS = {
    "%tuple.cat ((1, tt), (2, 3))": "(1, tt, 2, 3)",
    "%tuple.cat (1, tt)": "(1, tt)",
    "%tuple.cat ((), ())": "()",
    "%tuple.append ((1, 2), (3, 4))": "(1, 2, (3, 4))",
    "%tuple.prepend ((3, 4), ())": "(3, 4)",
    "⊤:(%tuple.typecat (Nat, I8) Bool)": "⊤:[Nat, I8, Bool]",
    "(%tuple.contains ((1, tt), tt), %tuple.contains ((1, tt), ff))": "(tt, ff)",
    """%tuple.zip (2, (2, 2)) (2, (Nat, Bool), 2, (Bool, Nat), λ (n: Nat, b: Bool) = (b, n))
        (((1, 2), (3, 4)), ((tt, ff), (ff, ff)))""": "(((tt, ff), (ff, ff)), ((1, 2), (3, 4)))",
    "%tuple.zip (1, 3) (2, ‹2; Nat›, 1, Nat, %core.nat.add) ((1, 2, 3), ‹3; 10›)": "(11, 12, 13)",
    "%vec.fold.l %core.nat.sub (10, ‹3; 2›)": "4",
    "%vec.fold.r %core.nat.sub ((9, 5), 1)": "5",
    "%vec.fold.l %core.nat.add (7, ())": "7",
    "%vec.zip (λ (n: Nat) = (n, tt)) (1, 2)": "((1, tt), (2, tt))",
    "%vec.zip (λ (a b: Nat) = (b, a)) (1, 2)": "(2, 1)",
    "(%vec.first %core.ncmp.e ((5, 6, 5), 5), %vec.last %core.ncmp.e ((5, 6, 5), 5))": "((tt, 0_3), (tt, 2_3))",
    "%vec.first %core.ncmp.l ((5, 6, 7), 5)": "(tt, 1_3)",
    "%vec.len ‹1000; tt›": "1000",
    "(%vec.is_unique (1, 2, 3), %vec.is_unique (1, 2, 1))": "(tt, ff)",
    "%vec.cat ((1, 2), ‹2; 3›)": "(1, 2, 3, 3)",
    "%vec.diff ((4, 5, 6), 1_3)": "(4, 6)",
}


@pytest.mark.parametrize("text", FOLDS)
def test_an_operation_folds(text):
    assert_round_trip(mim(f"let _ = %refly.equiv.struc_eq ({text}, {FOLDS[text]});"))
    assert "are equal" in refusal(f"let _ = %refly.equiv.struc_ne ({text}, {FOLDS[text]});")


def digest(a, x):
    return (a * 3 + x) % 2**32


# An expression over an array `v`, and the same in Python.
TRAVERSALS = {
    "%vec.fold.l digest (1I32, v)": lambda v: reduce(digest, v, 1),
    "%vec.fold.r (λ (x a: I32) = digest (a, x)) (v, 1I32)": lambda v: reduce(digest, v[::-1], 1),
    "%vec.fold.l digest (1I32, %vec.zip @(2, k) mul (v, v))": lambda v: reduce(digest, [x * x for x in v], 1),
    "%vec.fold.l digest (1I32, %vec.cat (v, (7I32, 8I32)))": lambda v: reduce(digest, [*v, 7, 8], 1),
    "int (%vec.scan.exists zero v)": lambda v: 0 in v,
    "int (%vec.scan.for_all (λ (x: I32) = %core.icmp.ne (x, 0I32)) v)": lambda v: 0 not in v,
    "int (%vec.first less (v, 1I32))#1_2": lambda v: next((i for i, x in enumerate(v) if x > 1), 0),
    "int (%vec.last less (v, 1I32))#1_2": lambda v: max([i for i, x in enumerate(v) if x > 1], default=0),
}


@pytest.mark.parametrize("length", [1, 5, 70])
def test_short_and_long_arrays_run(length):
    before = f"""lam digest(a x: I32) = add (mul (a, 3I32), x); lam less(a b: I32) = %core.icmp.ul (a, b);
        fun all {{k: Nat}} (v: «k; I32»): I32 = return (%vec.fold.l digest (0I32, ({", ".join(TRAVERSALS)})));"""
    body = f"ret x = all @{length} $ hide (n, ‹i: {length}; add (n, int i)›); return (mem, x)"
    arrays = [[n + i for i in range(length)] for n in (0, 3)]
    assert results(before, body, 0, 3) == tuple(reduce(digest, [f(v) for f in TRAVERSALS.values()], 0) for v in arrays)


MISTAKES = {
    "let v = %vec.diff ((4, 5, 6), (1_3, 1_3))": "a position is repeated",
    "lam extern f(i: Idx 3) = %vec.diff ((4, 5, 6), i)": "needs a literal length and literal positions",
    "lam extern f(x: Nat) = %tuple.contains ((1, 2), x)": "`%tuple.contains` needs constants",
    "lam extern f(x: Nat) = %vec.is_unique (1, x)": "`%vec.is_unique` needs constants",
    "lam extern f(x: Nat) = (%vec.cat (‹100000000; x›, x))#0_100000001": "needs a literal length of at most",
}


@pytest.mark.parametrize("text", MISTAKES)
def test_what_does_not_fold_is_reported_at_its_line(text):
    assert_refused_at_its_line(text, MISTAKES[text])
