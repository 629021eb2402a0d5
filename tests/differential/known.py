"""The deliberate differences from Spark. Each is in the table at the top of docs/functions.md."""

import re

# What an expression and its inputs hold, as regular expressions.
KNOWN = {
    "a comment within an XML value": (r"^from_xml", r"<!--"),
    "a JSON member that comes twice": (r"^from_json.*_corrupt_record", r'"a":1e2,"a":2'),
    "JSON with bad Base64": (r"^from_json.*BINARY", r'"1"'),
    "an escape in a CSV cell with text after its closing quote": (r"^from_csv.*'sep'", r'"a\\+"b"'),
    "Spark takes a decimal to an INT through a double": (r"wide AS (TINY)?INT", r"-3\.9{18}"),
    "Spark rounds a decimal to 34 digits": (r"^(negative|abs)\(wide|wide AS TIMESTAMP", "9{20}"),
    "a number that does not fit its picture": (r"^try_to_number\(amount, '\.9'", r"'\s*\d"),
    "a running sum overflows, and the total does not": (
        r"^(try_)?sum\(big",
        "9223372036854775807.*-9223372036854775808",
    ),
    "rounding in a moment that is nearly 0": (r"^(skewness|kurtosis)\(m", "(?=.*'-99999999)(?=.*'99999999)"),
    "the class of Spark's error depends on its plan": (r"^(sum|avg|mean)\(wide", "9{20}"),
    "a variant made from a map with an empty key": (r"to_variant_object\(tags", '"":'),
    "a CSV cell that needs quotes, with none to be had": (r"^to_csv.*'quote', ''", ",.*,|#a"),
    "an XML date with a time after it": (r"^from_xml.*a DATE", "T02"),
    "a calendar interval that overflows": (r"^make_interval.* \* m", "99999999"),
}


def reason_for(expression: str, inputs: str) -> str | None:
    matching = (why for why, (call, on) in KNOWN.items() if re.search(call, expression) and re.search(on, inputs))
    return next(matching, None)
