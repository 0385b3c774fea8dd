"""A server's error or warning, without the values that it quotes. Those may be customers' data."""

import re

# These quote only the names of tables, columns, functions, settings and the like.
_ONLY_NAMES = {
    *(1046, 1048, 1049, 1050, 1051, 1052, 1054, 1055, 1060, 1061, 1067, 1071, 1072, 1091, 1109),
    *(1115, 1118, 1136, 1140, 1146, 1176, 1193, 1205, 1213, 1231, 1235, 1253, 1265, 1266, 1267),
    *(1242, 1273, 1286, 1298, 1305, 1356, 1364, 1406, 1418, 1449, 1451, 1452, 1582, 1630),
    *(3065, 4161),
}
_SYNTAX, _SIGNALLED, _NO_COLUMN = (1064, 1149), (1642, 1643, 1644), 1054
_NEAR = re.compile(r"near '\s*([A-Za-z_]\w*|[^\w\s'\"])?")


def without_values(code: int, message: str, statement: str = "") -> str:
    """What the server took for a word or a column may have been meant as a value. So it is named
    only if it also stands in `statement`, which has no literals."""
    words = set(re.findall(r"\w+|\S", statement))
    if code in _SYNTAX:
        word = near[1] if (near := _NEAR.search(message)) else None
        message = "Syntax error" + f" at '{word}'" * (word in words)
    elif code == _NO_COLUMN and not words.issuperset(re.findall(r"\w+", message.split("'")[1])):
        message = "Unknown column"
    elif code in _SIGNALLED:
        message = "A stored program raised an error of its own"
    elif code not in _ONLY_NAMES:
        message = re.sub(r"""(['"]|\b\d).*""", "?", message, flags=re.S)
    return f"{' '.join(message.split()).rstrip('.')} (error {code})"
