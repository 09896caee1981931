"""The tokens of Mim. Its keywords have no dot, and are reserved."""

from thorin.syntax.lexer import Lexer

_SPELLINGS = {
    "LSINGLETON": "⦃", "RSINGLETON": "⦄", "_CUP": "∪", "_BAR": "|", "_YIELDS": "=>",
    "LAMBDA": "λ lm fn", "CN": "cn", "CN_TYPE": "Cn", "FN_TYPE": "Fn", "TYPE": "Type", "RULE_TYPE": "Rule",
    "EXTREMUM": "⊤ top ⊥ bot", "INSERT": "ins insert", "IMPORT": "import plugin", "LET": "let", "AX": "axm",
    "REC": "rec", "_AND": "and", "LAM": "lam fun", "CON": "con", "CCON": "ccon", "CFUN": "cfun",
    "EXTERN": "extern", "_WHERE": "where", "END": "end", "RET": "ret", "MODULE": "module",
    "_AS": "as", "_INJ": "inj", "MATCH": "match", "_WITH": "with", "RULE": "rule norm", "_WHEN": "when",
    "CONSTANT": "* ★ □ Univ Nat Idx Bool ff tt I1 I8 I16 I32 I64 i1 i8 i16 i32 i64",
}  # fmt: skip
LEXER = Lexer(_SPELLINGS, word=r"[A-Za-z_][\w.]*", group_openers=("LPAREN", "LBRACKET", "LBRACE", "_COMMA"))
