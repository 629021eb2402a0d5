"""The Parquet table of edge values. The seed decides which of them meet on a row."""

import hashlib
import math
import random
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa

ROWS = 48
GROUPS = 8
ZONE = "America/Los_Angeles"


def _integers(bits: int) -> list[int]:
    return [0, 1, -1, 2, -2, 3, 7, 10, -15, 64, 100, 2 ** (bits - 1) - 1, -(2 ** (bits - 1)), 2 ** (bits // 2)]


def _decimals(texts: str) -> list[Decimal]:
    return [Decimal(text) for text in texts.split()]


def _days(texts: str) -> list[int]:
    return [(date.fromisoformat(text) - date(1970, 1, 1)).days for text in texts.split()]


def _micros(texts: str) -> list[int]:
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    moments = (datetime.fromisoformat(text).replace(tzinfo=UTC) for text in texts.split())
    return [(moment - epoch) // timedelta(microseconds=1) for moment in moments]


FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 1.005, 0.1, 3.0, 1e-7, 1e7, 123456.789, 2.0**31, 2.0**63, -1e19]
FLOATS += [math.nan, math.inf, -math.inf]

# In ZONE, 2024-03-10 02:30 is skipped and 2024-11-03 01:30 comes twice.
MOMENTS = _micros(
    "1970-01-01T00:00 1969-12-31T23:59:59.999999 2024-02-29T12:34:56.789 2024-03-10T02:30 2024-03-10T10:00 "
    "2024-03-09T10:30 2024-11-03T01:30 2024-11-03T08:30 2024-11-03T09:30 2024-11-02T08:30 2021-01-03T23:59:59.5 "
    "2000-01-31T08:00 1883-11-18T19:59:59 1582-10-10T00:00 0001-01-02T00:00 9999-12-31T23:59:59.999999 "
    "2100-07-01T00:00 2345-03-11T10:00 1500-06-15T01:02:03.000004"
)

# `|` separates the values of a string column.
TEXTS = {
    "s": "| |a|A|ab|abc|aBc dEf|  padded  |a,b,,c|ababab|Spark SQL is here|a.b.c.d|%_\\|it's|\ttab\n|line\r\nend\n|é|"
    "ÉCOLE élève|straße ß|İi ıI|ΟΔΟΣ Σ|数据仓库|🔥a🔥|e\u0301|ǆ ﬁn|0|12 monkeys and 3 bears in twenty words",
    "part": "| |a|A|b|ab|,|.|é|🔥|aba|SQL|ß|xyz",
    "prose": """|One. Two! three? four. five|e.g. Dr. Who's 2nd-best (yes). "No," he said.|$5 or 1,000.50% of #3.x|"""
    """a.B c.  d. 4 e.'f' g...  H|Él—ya; Ωμέγα: Да?! _x_y|...|v1.2b3 a--b 1. 2.(x) """,
    "numeral": "|0|-0|1|+7| 12 |-128|128|32768|2147483648|-9223372036854775808|9223372036854775808|1.5|-2.5|.5|5.|1e3|"
    "1E-2|1e400|1d|1f|0x1F|NaN|inf|-Infinity|true|f|yes|1,000|1 2|１２|99999999999999999999999999999999999999.5|-|.",
    "stamp": "|2024|2024-2|2024-02-29|2023-02-29|2024-1-2 3:4:5| 2024-03-10 02:30:00 |2024-11-03T01:30:00|2024-01-02T|"
    "2024-01-02 03|2024-01-02 03:04|2024-01-02 03:04:05.1234567|2024-01-02 03:04:05Z|2024-01-02 03:04:05 +8|24-01-02|"
    "2024-01-02 03:04:05.5 Asia/Kolkata|2024-01-02 03:04:05GMT-0130|2024-01-02 03:04Z|2024-01-02 24:00:00|20240102|"
    "-0044-03-15|+12345-01-01|2024-01-02x|2024-01-02 x|1582-10-10|2024-01-02 03:04:05.|2024-01-02 03:04:60|epoch",
    "span": "|1|-1|1-2|-0-11|1-12|1 2|1 02:03|-1 02:03:04.5|25:03|2:3:4|3:4.25|1.5|INTERVAL '1-2' YEAR TO MONTH|"
    "interval -'3' day|INTERVAL '1 02:03:04' DAY TO SECOND|1 day|2 years 3 hours|99999999999",
    "layout": "yyyy-MM-dd|yyyy-MM-dd HH:mm:ss|y-M-d H:m:s|yyyyMMdd|yyyy-MM-dd['T'HH:mm[:ss]]|yy-MM-dd|yyyy|y-M|"
    "yyyy-MM-dd HH:mm:ssX|yyyy-MM-dd HH:mm:ss.SSSSSSS|yyyy-MM-dd hh:mm|yyyy-MM-dd HH:mm:ss.S VV",
    "unit": "year|YY|quarter|mon|week|DD|hour|minute|second|millisecond|microsecond|decade|TU|sunday|Fri",
    "zone": "UTC|Z|PST|EST|Asia/Kolkata|Europe/London|Australia/Lord_Howe|Africa/Casablanca|"
    "+8|-01:30|GMT+1:5|utc|+19:00",
    "regex": r"|a|^|$|.|a*|b+?|\s+|\w+|\d|\W|(a)(b)?|(?i)É|(?iu)É|(?i)[a-c]|[^a-c&&\S]|\b|^.*$|(?m)^.|(?m)$|(?s)(.)$|"
    r"(\w)\1|(?<=a)b|a(?!b)|a++b|\p{L}+|\p{Punct}|\Q.\E|[.\-]|[]a]|(?<n>b)|\x61|\u00e9|(?x) a b|a{2|(|\h|\R|\Z",
    "wildcard": r"|%|_|a%|%c|%b%|_b_|A%|__|%\%%|\%\_\\|%é%|🔥_🔥|%e_|a\b|%\|%.%",
    "url": "|http://a.example/p/q?x=1&y=2#f|https://u:p@a.example:8080|http://a_b.example/|http://[::1]:80/?x=|/p?x=a+b|"
    "mailto:a@example|http://a.example/a b|http://1.2.3.4/%7e?yx=3&x=%zz|file:///p|//a.example|http://é.example/é|"
    "http://|a%20b+c%C3%A9|%C3|http://a.example:x/|http://1.2.3/|?x#",
    "code": "|0|AB|abc|zz|4A6F|YQ==|YQ=|YQ|YWI=|YW Jj|YWJj=|Y|4111111111111111|79927398713|é",
    "amount": "|0|5|12|123|1,234|12,34|0,012|1.5|.5|12.|1.234|$12|-12|+12|12-|<12>| 12|1 2|$1,234.50-|a",
    "json": '|null|1|"a"|[]|[1,null,2.5]|{}|{"a":1,"b":"x"}|{"a":"1","b":[1]}|{"a":{"b":[1,{"c":2}]}}|{"a":1e2,"a":2}|'
    """{'a':1}|{"a":|{"b":"\\u00e9\\n"}|[{"a":1},{"a":2}]|{"a":99999999999,"b":1.50}""",
    "csv": '|1,a|1|,|x,y|1,"a,b"| 1 , a |1,a,b|1,""|1.5,é',
    "scalar": r"""null|true|0|-0|-0.0|1|128|32768|2147483648|9223372036854775808|1.0|1.50|-2.5e-3|1E400|01|+1|.5|NaN|"""
    r"""-Infinity|""|" "|"1"|"1.5"|"1,000.5"|"true"|"NaN"|"+INF"|"é\u00e9\ud83d\udd25\t\/"|"YQ=="|"2024-02-29"|"""
    r""""2024-3-10 02:30:00"|"2024-11-03T01:30:00.5"|"2024-01-02T03:04:05+05:30"|"02/01/2024"|[]|[1,"a",null]|[[1]]|"""
    r"""{}|{"b":1,"a":[2.0]}|'x'|x|1 /* c */|0.1234567890123456789012345678901234567890""",
    "cell": r"""| |0|-0|+1| 1 |128|2147483648|1.0|1.5|1e3|1,000|"1,000.5"|NaN|Inf|-Inf|Infinity|true|TRUE|yes|""|" "|"""
    r"""null|\N|"a""b"|"a\"b"|a"b|"a"b|"a|a\b|'a'|#a|é;🔥|2024-02-29|2024-2-3|2024-03-10 02:30:00|02/01/2024|"""
    r"""2024-01-02T03:04:05.5+05:30|1d|0x1F""",
    "element": "<a/>|<a></a>|<a> </a>|<a>1</a>|<a> 1 </a>|<a>+1</a>|<a>1.5</a>|<a>1e3</a>|<a>2147483648</a>|"
    "<a>true</a>|<a>NaN</a>|<a>x</a>|<a>1</a><a>2</a>|<a c='2'>1</a>|<a c='x'/>|<a><b>1</b></a>|<a>x<b>1</b>y</a>|"
    "<a><b>1</b><b>2</b></a>|<a><![CDATA[<1>]]></a>|<a>1<!-- c -->2</a>|<a>&#233;&lt;</a>|<a>2024-02-29</a>|"
    "<a>2024-03-10T02:30:00</a>|<A>1</A>|text|<b/>|<a>1|<a>null</a>|<a>1,000</a>",
    "path": "$|$.a|$.A|$.a.b|$.a.b[0]|$.a.b[1].c|$[0]|$[1].a|$['a']|$[\"a\"]|$.b[0]|$[*]|$.*|$.a.b[*]|$[-1]|a|$.|",
    "xml": "<r><a>1</a><b>x</b></r>|<r><a>1.5</a><a>2</a></r>|<r a='1'/>|<r><b>é &amp; </b></r>",
}

VALUES: dict[str, tuple[pa.DataType, Sequence[object]]] = {
    "flag": (pa.bool_(), [True, False]),
    "tiny": (pa.int8(), _integers(8)),
    "small": (pa.int16(), _integers(16)),
    "i": (pa.int32(), _integers(32)),
    "big": (pa.int64(), _integers(64)),
    "n": (pa.int32(), [0, 1, 2, 3, 4, 7, 12, 30, -1, -2, -5]),
    "f": (pa.float32(), [*FLOATS, 3.4028234e38, 1.4e-45]),
    "x": (pa.float64(), [*FLOATS, 1.7976931348623157e308, 5e-324]),
    "m": (pa.decimal128(10, 2), _decimals("0 1 -1 0.5 -2.5 0.05 12.34 1234.5 59.99 60 99999999.99 -99999999.99")),
    "wide": (pa.decimal128(38, 18), _decimals(f"0 1 -1.5 1e-18 0.125 -3.999999999999999999 {'9' * 20}.{'9' * 18}")),
    "bytes": (pa.binary(), [b"", b"\0", b"a", b"ab", b"Spark SQL", "é🔥".encode(), b"0123456789abcdef" * 5]),
    "d": (
        pa.date32(),
        _days("1970-01-01 1969-12-31 2024-02-29 2023-01-31 2024-03-10 2021-01-03 2024-12-30 1582-10-10 0001-01-01"),
    ),
    "ts": (pa.timestamp("us", "UTC"), MOMENTS),
    "ntz": (pa.timestamp("us"), MOMENTS),
    "ints": (pa.list_(pa.int32()), [[], [None], [1], [3, 1, 2], [1, None, 1], [2, 2, 7, -1], [2**31 - 1, 0]]),
    "xs": (pa.list_(pa.float64()), [[], [0.0, 1.0], [math.nan, 1.0, math.nan], [None, -math.inf, 0.5]]),
    "words": (pa.list_(pa.string()), [[], [""], ["a", "b"], ["é", None, "A", "a"], ["ab", "ab"]]),
    "tags": (pa.map_(pa.string(), pa.int32()), [[], [("a", 1)], [("b", None), ("a", 2)], [("é", 0), ("", -1)]]),
    "pair": (pa.struct({"a": pa.int32(), "b": pa.string()}), [{"a": 1, "b": "x"}, {"a": None, "b": ""}, {"a": 1}]),
    **{name: (pa.string(), text.split("|")) for name, text in TEXTS.items()},
}

# Intervals, which pyarrow cannot store as Spark does.
DERIVED = {
    "ym": "make_ym_interval(0, i)",
    "ym2": "make_ym_interval(n2, n)",
    "dt": "make_dt_interval(small, n, tiny, m)",
    "dt2": "make_dt_interval(n2, n)",
}


def table(seed: int) -> pa.Table:
    """Each name in VALUES is a column, and again in another order with a 2 after it. All have NULLs."""
    columns = {
        "id": pa.array(range(ROWS), pa.int32()),
        "g": pa.array([row % GROUPS for row in range(ROWS)], pa.int32()),
    }
    for name, (data_type, values) in VALUES.items():
        for column in (name, f"{name}2"):
            generator = random.Random(f"{seed} {column}")
            filled = [None, *values, *generator.choices(values, k=ROWS - len(values) - 1)]
            generator.shuffle(filled)
            columns[column] = pa.array(filled, data_type)
    return pa.table(columns)


def columns_in(expression: str) -> list[str]:
    words = dict.fromkeys(re.findall(r"\b[a-z]+2?\b(?!\()", expression))
    return [word for word in words if word.rstrip("2") in VALUES or word in DERIVED]


def fingerprint(expression: str) -> str:
    """Changes when the values that the expression reads do."""
    sources = [
        f"{DERIVED[name]} {fingerprint(DERIVED[name])}" if name in DERIVED else repr(VALUES[name.rstrip("2")])
        for name in columns_in(expression)
    ]
    return hashlib.sha256(repr((ROWS, GROUPS, ZONE, sources)).encode()).hexdigest()


def stored_view(path: Path) -> str:
    quoted = str(path).replace("\\", "\\\\").replace("'", "\\'")
    return f"CREATE TEMPORARY VIEW stored USING parquet OPTIONS (path '{quoted}')"


def edge_view(source: str) -> str:
    derived = ", ".join(f"{expression} AS {name}" for name, expression in DERIVED.items())
    return f"CREATE TEMPORARY VIEW edge AS SELECT *, {derived} FROM {source}"
