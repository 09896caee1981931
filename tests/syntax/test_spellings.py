"""What files from between the editions say."""

import pytest
from support.syntax_checks import assert_round_trip

import thorin

OF_2022 = """.let W = .Idx 256; .cn .extern f [mem: %mem.M, x: W, return: .Cn [%mem.M, W]] = {{
    .cn square [y: W, k: .Cn W] = k (%core.wrap.mul (0, 256) (y, y));
    .cn done [y: W] = return (mem, y);
    .cn back [y: W, pullback: .Cn [W, .Cn W]] = pullback (1:W, done);
    .let (made, cell) = %mem.alloc (W, 0) mem;
    {}
}};""".format
OF_2024 = ".con .extern f(mem: %mem.M, x: .I8, p: %mem.Ptr0 .I8, return: .Cn [%mem.M, .I8]) =\n{};".format


def refusal(text):
    with pytest.raises(thorin.ThorinError) as caught:
        thorin.parse(text)
    return thorin.diagnostic(caught.value)


@pytest.mark.parametrize("width", [1, 8, 16, 32, 64])
def test_core_has_the_integer_types_and_their_sizes(width):
    text = ".lam .extern f(x: .I8): {0}I{1} = %core.conv.u {0}i{1} x;".format
    assert str(thorin.parse(text("%core.", width))) == str(thorin.parse(text(".", width)))


@pytest.mark.parametrize("header", [".con", ".con .extern"])
def test_a_con_without_a_body_is_a_c_function(header):
    text = f"{header} toupper [%mem.M, .I32, .Cn [%mem.M, .I32]];\n"
    module = thorin.parse(text + ".fun .extern f(mem: %mem.M, c: .I32): [%mem.M, .I32] = toupper (mem, c, return);")
    assert ".ccon toupper" in assert_round_trip(module)
    assert module.call("f", ord("a")) == ord("A")


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("return (%mem.free (W, 0) (made, cell), x)", 5),
        ("return (%mem.free (made, cell), x)", 5),
        ("%autodiff.ad (.Cn [W, .Cn W]) square (x, back)", 10),
        ("%autodiff.ad square (x, back)", 10),
    ],
)
def test_2022_reads_two_operations_with_their_types_or_without(body, result):
    assert thorin.parse(OF_2022(body)).call("f", 5) == result


@pytest.mark.parametrize(
    ("text", "when", "ours"),
    [
        (OF_2022("return (mem, %core.wrap.sub 256 0 (x, x))"), "late 2022", "`%core.wrap.sub (0, 256) …`"),
        (OF_2024("return (mem, %core.wrap.sub 256 1 (x, x))"), "late 2022", "`%core.wrap.sub 1 …`"),
        (OF_2024("return (mem, %core.wrap.sub (1, 256) (x, x))"), "2022 edition", "`%core.wrap.sub 1 …`"),
        (OF_2024("return (%mem.load (.I8, 0) (mem, p))"), "2023", "`%mem.load …`"),
        (OF_2024("return (mem, %core.shr.l 256 (x, x))"), "2023", "`%core.shr.l …`"),
        (OF_2024("return (mem, %core.conv.u2u (256, 256) x)"), "2022 edition", "`%core.conv.u`"),
    ],
)
def test_a_spelling_of_another_year_is_dated(text, when, ours):
    message = refusal(text)
    assert when in message and ours in message


def test_the_parts_of_a_parameter_keep_their_names():
    message = refusal(OF_2022("return (mem, %core.wrap.add 256 (x, x))"))
    assert "has type `Π [m: .Nat, s: .Nat] → «2; .Idx s» → .Idx s`" in message
