"""Random expressions, their Thorin text, and texts that get far into them."""

from random_regex.reference import match

BYTES = b"aaabbbcc019_Z \n#\x01\x7f\x80\xfe\xff"


def expression(random, depth=4):
    if depth == 0 or random.random() < 0.1:
        return ("empty",) if random.random() < 0.05 else byte_class(random, 2)
    weights = {"conj": 9, "disj": 4, "quant.optional": 2, "quant.star": 2, "quant.plus": 2, "not_": 1}
    weights["neg_lookahead"] = 1
    (operator,) = random.choices(list(weights), weights.values())
    count = random.choice([0, 1, *[2, 2, 3, 4] * 4]) if operator in ("conj", "disj") else 1
    return operator, *[expression(random, depth - 1) for _ in range(count)]


def byte_class(random, depth):
    operator = random.choice(
        ["lit"] * 6 + ["range", "range", "cls", "any"] + ["disj", "not_", "complement"][: 3 * depth]
    )
    match operator:
        case "lit" | "range":
            return operator, *random.choices(BYTES + b"\0", k=1 if operator == "lit" else 2)
        case "cls":
            return operator, random.choice("dwsDWS")
        case "any":
            return (operator,)
    return operator, *[byte_class(random, depth - 1) for _ in range(random.randrange(4) if operator == "disj" else 1)]


def literals(bytes):
    return f"({', '.join(f'{byte}I8' for byte in bytes)})"


def spelled(expression):
    match expression:
        case ("cls", letter):
            return f"%regex.cls.{letter}"
        case ("any" | "empty" as operator,):
            return f"%regex.{operator}"
        case ("lit" | "range" as operator, *bounds):
            return f"%regex.{operator} {literals(bounds)}"
        case (operator, *parts):
            count = f" {len(parts)}" if operator in ("conj", "disj") else ""
            return f"%regex.{operator}{count} ({', '.join(map(spelled, parts))})"


def sample(random, expression):
    """A text with its NUL, and where to start. Each byte is drawn a few times, until the match takes it."""
    start = random.choice([0, 0, 1, 3])
    text = bytes(random.choices(BYTES, k=start))
    for _ in range(random.randrange(12)):
        for _ in range(6):
            byte = bytes([random.choice(BYTES) if random.random() < 0.9 else random.randrange(1, 256)])
            is_taken = match(expression, text + byte + b"\0", start)[1] > len(text)
            if is_taken:
                break
        text += byte
        if not is_taken:
            break
    return text + b"\0", start
