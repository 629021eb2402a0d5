"""The expressions that are compared, by family, over the columns of edge_values."""

import re
from collections.abc import Iterable
from itertools import product

from edge_values import columns_in


def calls(functions: str, *argument_lists: str) -> list[str]:
    return [f"{function}({arguments})" for function, arguments in product(functions.split(), argument_lists)]


def infix(operators: str, *pairs: str) -> list[str]:
    """Each operator in place of the comma, outside parentheses, of each pair."""
    between = re.compile(r", (?![^(]*\))")
    return [between.sub(f" {operator} ", pair, 1) for operator, pair in product(operators.split(), pairs)]


def each(template: str, values: str) -> list[str]:
    """The template with each of the `|`-separated values in place of its `?`."""
    return [template.replace("?", value) for value in values.split("|")]


NUMBERS = ("tiny", "i", "big", "f", "x", "m", "wide")
NUMBER_PAIRS = ("tiny, tiny2", "i, i2", "big, i", "x, x2", "f, i", "m, m2", "wide, m", "m, big", "numeral, i")
NUMBER_TYPES = "BOOLEAN|TINYINT|INT|BIGINT|FLOAT|DOUBLE|DECIMAL(5,1)|DECIMAL(38,10)|STRING|TIMESTAMP"
TIME_TYPES = "DATE|TIMESTAMP|TIMESTAMP_NTZ|STRING"
INTERVAL_TYPES = "INTERVAL YEAR|INTERVAL YEAR TO MONTH|INTERVAL DAY|INTERVAL HOUR TO MINUTE|INTERVAL DAY TO SECOND"
FIELD_TYPES = "BOOLEAN|TINYINT|INT|BIGINT|FLOAT|DOUBLE|DECIMAL(5,1)|STRING|DATE|TIMESTAMP|TIMESTAMP_NTZ"
NESTED_TYPES = "ARRAY<INT>|ARRAY<STRING>|MAP<STRING, INT>|STRUCT<b: INT>"
MEMBER = """'{"a":' || scalar || ',"z":1}'"""
RECORD = "'<r>' || element || '<z>1</z></r>'"
VARIANT = "try_parse_json(scalar)"
PICTURES = "999|000|9,999|0,000.00|S999.9|999S|MI99|99MI|99PR|$99|$9,999.99S|.9|99."

SCALARS = {
    "cast": [
        *(cast for value in (*NUMBERS, "flag", "numeral", "ts") for cast in each(f"CAST({value} AS ?)", NUMBER_TYPES)),
        *(cast for value in ("stamp", "d", "ts", "ntz") for cast in each(f"CAST({value} AS ?)", TIME_TYPES)),
        *(cast for value in ("span", "i") for cast in each(f"CAST({value} AS ?)", INTERVAL_TYPES)),
        *each("CAST(ym AS ?)", "STRING|SMALLINT|INTERVAL YEAR"),
        *each("CAST(dt AS ?)", "STRING|INT|DECIMAL(20,3)|INTERVAL HOUR|INTERVAL MINUTE TO SECOND"),
        *each("CAST(? AS STRING)", "bytes|ints|xs|words|tags|pair"),
        *each("CAST(? AS BINARY)", "s|i"),
        *each("TRY_CAST(numeral AS ?)", NUMBER_TYPES),
        *each("TRY_CAST(?)", "x AS INT|wide AS BIGINT|ints AS ARRAY<TINYINT>|pair AS STRUCT<p: STRING, q: INT>"),
        *calls("boolean tinyint smallint int bigint float double decimal string binary", "numeral"),
        *calls("date timestamp", "stamp"),
    ],
    "operator": [
        *infix("+ - * / % div", *NUMBER_PAIRS),
        *infix("= < <=>", "x, x2", "f, m", "s, s2", "numeral, i", "d, ts", "stamp, d", "ints, ints2", "pair, pair2"),
        *infix("!= <> == <= > >=", "x, x2"),
        *infix("& | ^ << >> >>>", "i, n", "big, tiny"),
        *infix("AND OR", "flag, flag2"),
        *calls("try_add try_subtract try_multiply try_divide try_mod pmod mod", "i, i2", "x, x2", "wide, m"),
        *calls("negative positive abs", *NUMBERS, "ym", "dt"),
        *calls("coalesce ifnull nvl nullif greatest least equal_null", "i, m", "x, x2", "s, s2", "d, ts"),
        *calls("isnull isnotnull isnan nullifzero zeroifnull typeof", "x"),
        *calls("if nvl2", "flag, i, x"),
        *("NOT flag", "! flag", "~ i", "x IN (0, x2, NULL)", "m BETWEEN n AND i", "nanvl(x, f)", "assert_true(flag)"),
        *(
            "CASE WHEN flag THEN i WHEN x > 0 THEN m END",
            "decode(n, 1, s, n2, part, 'z')",
            "if(flag, raise_error(s), 1)",
        ),
    ],
    "math": [
        *calls("acos acosh asin asinh atan atanh cbrt cos cosh cot csc degrees exp expm1 ln log log10 log1p log2", "x"),
        *calls("radians rint sec sign signum sin sinh sqrt tan tanh", "x"),
        *calls("atan2 hypot log pow power", "x, x2"),
        *calls("ceil ceiling floor round bround", *NUMBERS),
        *calls("ceil floor round bround", "i, -1", "x, 2", "f, 1", "m, 1", "m, -2", "wide, 17"),
        *calls("bin bit_count factorial hex bitmap_bit_position bitmap_bucket_number", "big", "tiny"),
        *calls("shiftleft shiftright shiftrightunsigned bit_get getbit", "i, n", "big, n"),
        *("conv(code, 16, n)", "conv(numeral, 10, -16)", "width_bucket(x, x2, 10, n)", "e()", "pi()"),
        "bitmap_count(bytes)",
    ],
    "datetime": [
        *calls("year quarter month day dayofmonth dayofweek dayofyear weekday weekofyear dayname monthname", "d", "ts"),
        *calls("hour minute second", "ts", "ntz"),
        *calls("last_day unix_date", "d", "ts"),
        *calls("unix_seconds unix_millis unix_micros", "ts", "ntz", "stamp"),
        *calls("timestamp_seconds", "i", "big", "x", "f", "m", "wide", "numeral"),
        *calls("timestamp_millis timestamp_micros date_from_unix_date from_unixtime", "i"),
        *calls("date_add dateadd date_sub add_months", "d, small", "ts, n", "d, i"),
        *calls("datediff date_diff months_between", "d, d2", "ts, ts2"),
        *calls("trunc next_day", "d, unit"),
        *calls("date_trunc", "unit, ts", "unit, ntz"),
        *calls("from_utc_timestamp to_utc_timestamp", "ts, zone"),
        *calls("convert_timezone", "zone, zone2, ntz"),
        *calls(
            "to_date try_to_date to_timestamp try_to_timestamp to_timestamp_ltz to_timestamp_ntz",
            "stamp",
            "stamp, layout",
        ),
        *calls("unix_timestamp to_unix_timestamp", "stamp, layout", "ts", "ntz", "d"),
        *each("try_to_timestamp(stamp, '?')", "y-M-d H:m:s|yyyyMMdd|yyyy-MM-dd[ HH[:mm[:ss[.S]][ ][X]]]|y-M-d H:m:s z"),
        *each(
            "try_to_timestamp(date_format(ts, '?'), '?')", "G y D k|yy MMM d h a|yyyyMMddHHmmssSSS|y LLLL K ZZZZ|y O z"
        ),
        *each(
            "date_format(ts, '?')", "G GGGG y yy yyyyy|QQQ QQQQ MMM EEEE F DD|h K k a S SSSSSSSSS|VV z zzzz O X xxx Z"
        ),
        *each("extract(? FROM ts)", "YEAROFWEEK|WEEK|DOW_ISO|SECOND"),
        *each("date_part('?', dt)", "DAY|HOUR|MINUTE|SECOND"),
        *each("datepart('?', ym)", "YEAR|MONTH"),
        *each("timestampadd(?, small, ts)", "QUARTER|WEEK|DAY|HOUR|MINUTE"),
        *each("timestampadd(?, i, ts)", "SECOND|MILLISECOND"),
        *each("timestampdiff(?, ts, ts2)", "YEAR|MONTH|WEEK|DAY|HOUR|MICROSECOND"),
        *calls("make_date", "small, n, n2"),
        *calls(
            "make_timestamp make_timestamp_ltz try_make_timestamp try_make_timestamp_ltz", "2024, 3, 10, n, 0, m, zone"
        ),
        *calls("make_timestamp_ntz try_make_timestamp_ntz", "small, n, n2, 0, 0, 0"),
        *calls("make_interval try_make_interval", "i, n, n2, tiny, small, n, m"),
        *infix("+ -", "d, ym2", "d, dt2", "ts, ym2", "ts, dt2", "ntz, dt", "ts, make_interval(0, n, 0, n2, n)"),
        *infix("+ -", "ym, ym2", "dt, dt2", "d, n", "stamp, dt2"),
        *infix("-", "d, d2", "ts, ts2", "ntz, ts", "d, ts"),
        *infix("* /", "ym, n", "ym2, x", "ym2, m", "dt, n", "dt2, f", "dt2, wide", "make_interval(n, 0, 0, n2, 1), m"),
        *infix("div", "ym, ym2", "dt, dt2"),
        *("current_timezone()", "make_ym_interval(i, n)", "make_dt_interval(i, n, tiny, m)"),
    ],
    "string": [
        *calls("upper ucase lower lcase initcap reverse ascii soundex quote trim ltrim rtrim btrim url_encode", "s"),
        *calls("length len char_length character_length octet_length bit_length hex base64", "s", "bytes"),
        *calls("md5 sha sha1 crc32 is_valid_utf8 make_valid_utf8 validate_utf8 try_validate_utf8", "s", "bytes"),
        *calls(
            "contains startswith endswith instr locate position levenshtein replace btrim ltrim rtrim trim", "s, part"
        ),
        *calls("contains concat", "bytes, bytes2"),
        *calls("substring substr", "s, n", "s, n, n2", "s, i, i2", "bytes, n, n2"),
        *calls("left right repeat lpad rpad", "s, n"),
        *calls("lpad rpad", "s, n, part", "bytes, n, bytes2"),
        *calls("substring_index split_part", "s, part, n"),
        *calls("replace translate concat concat_ws", "s, part, part2"),
        *calls("overlay", "s, part, n", "s, part, n, n2", "bytes, bytes2, n, n2"),
        *calls("chr char space", "small"),
        *calls("sentences", "prose"),
        *calls("unhex unbase64 luhn_check", "code"),
        *calls("to_binary try_to_binary", "code", "code, 'base64'", "s, 'utf-8'"),
        *calls("hash xxhash64", *NUMBERS, "s", "bytes, flag", "d, ts, ntz", "ym, dt", "xs, words, pair"),
        *calls("url_decode try_url_decode", "url"),
        *each("parse_url(url, '?')", "HOST|PATH|QUERY|REF|PROTOCOL|FILE|AUTHORITY|USERINFO"),
        *each("hex(encode(s, '?'))", "US-ASCII|ISO-8859-1|UTF-16|UTF-16LE|UTF-32"),
        *each("decode(bytes, '?')", "US-ASCII|ISO-8859-1|UTF-8|UTF-16"),
        *each(
            "hex(aes_encrypt(s, '0123456789abcdef', ?))",
            "'ECB'|'CBC', 'PKCS', unhex(md5(s))|'GCM', 'NONE', '0123456789ab', s",
        ),
        *calls("aes_decrypt try_aes_decrypt", "aes_encrypt(s, md5(s), 'CBC'), md5(s), 'CBC'", "bytes, md5(s), 'ECB'"),
        *("locate(part, s, n)", "find_in_set(part, s)", "levenshtein(s, s2, n)", "elt(n, s, part, i)", "sha2(s, 384)"),
        *(
            "concat_ws(part, words, s, ints)",
            "mask(s)",
            "mask(s, NULL, 'é', '#', '*')",
            "try_parse_url(url, 'QUERY', 'x')",
        ),
    ],
    "pattern": [
        *infix("LIKE ILIKE", "s, wildcard", "s, '%b_'", "s, '/%_%' ESCAPE '/'"),
        *calls("rlike regexp regexp_like regexp_count regexp_instr regexp_substr regexp_extract split", "s, regex"),
        *calls("regexp_extract regexp_extract_all", "s2, regex, 0"),
        *calls("regexp_replace", "s, regex2, '<$0>'", "s2, regex2, part, 2", "s, '(a)(b)?', '$2$1'"),
        *calls("split", "s, part, n", "s2, regex2, 3"),
        *each("regexp_replace(s, r'?', '<$0>')", r"[^a-c]|[^ ]+|\W+|\s|[.]|é|[é ]+|a+|\d+?|.|(?s).+|(?i)S"),
    ],
    "number_format": [
        *calls("format_number", "big, 0", "x, n", "f, 3", "m, 1", "wide, n"),
        *each("format_number(x, '?')", "#|#.##|#,##0.00|000.|.0#|0%|$#,###;(#)"),
        *each("format_string('?', x)", "%s|%f|%.0f|%,12.2f|%+.3e|%g|%(09.1f"),
        *each("printf('?', i, tiny)", "%d %s|%,d %x|%05d %o|%2$-4d %1$#X"),
        *("format_string('%5s %.2S %b', s, s2, flag)", "format_string('%s %s %.10f', m, f, f)"),
        *each("try_to_number(amount, '?')", PICTURES),
        *each("to_char(m, '?')", PICTURES),
        *("to_number(amount, '9,999')", "to_varchar(i, '999')", "to_char(d, 'y')", "to_char(bytes, 'hex')"),
    ],
    # Spark sends a collated string in quotes, so each result is cast.
    "collation": [
        f"string({expression})"
        for collation in ("UTF8_LCASE", "UTF8_BINARY_RTRIM", "UNICODE", "UNICODE_CI_AI")
        for expression in (
            *infix("= <", f"s COLLATE {collation}, s2", f"s COLLATE {collation}, upper(s)"),
            *calls("contains startswith endswith instr replace btrim", f"s COLLATE {collation}, part"),
            *calls("split_part substring_index", f"s COLLATE {collation}, part, n"),
            *calls("translate", f"s COLLATE {collation}, 'aÉi', '12'"),
            *calls("initcap lower collation hash", f"s COLLATE {collation}"),
        )
    ],
    "collection": [
        *calls("array_distinct array_compact array_max array_min array_sort sort_array reverse", "ints", "xs", "words"),
        *calls("size cardinality array_size", "ints"),
        *calls("array_except array_intersect array_union arrays_overlap arrays_zip concat", "ints, ints2", "xs, xs2"),
        *calls("array_contains array_position array_remove array_append array_prepend", "ints, n", "xs, x"),
        *calls("element_at try_element_at get", "ints, n"),
        *calls("element_at try_element_at map_contains_key", "tags, part"),
        *calls("map_keys map_values map_entries size", "tags"),
        *calls("transform filter exists forall", "ints, v -> v > n"),
        *calls("aggregate reduce", "ints, 0, (total, v) -> total + v"),
        *calls("map_filter transform_values", "tags, (k, v) -> v > n"),
        *calls("array struct map array_repeat", "s, n"),
        *calls("sequence", "n, n2", "n, tiny, n2", "d, d + 70, INTERVAL 1 MONTH", "ts, ts + INTERVAL 2 DAYS"),
        *(
            "ints[n]",
            "tags[part]",
            "pair.b",
            "array_insert(ints, n, i)",
            "array_join(words, part, s)",
            "slice(ints, n, n2)",
        ),
        *("flatten(array(ints, ints2))", "map_concat(tags, tags2)", "map_from_arrays(words, words2)", "str_to_map(s)"),
        *("map_from_entries(array(pair, pair2))", "named_struct('a', x)", "transform_keys(tags, (k, v) -> v)"),
        *("zip_with(ints, xs, (a, b) -> a + b)", "map_zip_with(tags, tags2, (k, a, b) -> a + b)"),
    ],
    "document": [
        *each("get_json_object(json, '?')", "$|$.a|$.a.b[1]|$[*].a|$.b"),
        *each("from_json(json, '?')", "a INT, b STRING|ARRAY<DOUBLE>|MAP<STRING, STRING>"),
        *calls("json_array_length json_object_keys", "json"),
        *calls("to_json to_csv to_xml", "struct(s, x, m, d, ts, ntz, flag)"),
        *calls("to_json", "struct(bytes, xs, tags, pair, ym, dt)", "parse_json(json)", "to_variant_object(pair)"),
        *calls("schema_of_variant is_variant_null string", "try_parse_json(json)"),
        *calls("variant_get try_variant_get", "try_parse_json(json), '$.a', 'INT'"),
        *calls("xpath xpath_boolean xpath_double xpath_float xpath_int xpath_long xpath_number", "xml, 'r/a/text()'"),
        *calls("xpath_short xpath_string", "xml, 'r/b'"),
        *("from_csv(csv, 'a INT, b STRING')", "from_xml(xml, 'a INT, b STRING')"),
    ],
    "json": [
        *each(f"from_json({MEMBER}, 'a ?, z INT')", f"{FIELD_TYPES}|{NESTED_TYPES}|BINARY|VARIANT"),
        *each("from_json(scalar, '?')", NESTED_TYPES),
        *each("from_json(json, '?')", "a STRUCT<b: ARRAY<STRING>>|ARRAY<STRUCT<a: INT>>|a INT, _corrupt_record STRING"),
        *each(
            f"from_json({MEMBER}, 'a DOUBLE, z INT', map(?))",
            "'mode', 'FAILFAST'|'allowComments', 'true'|'allowNumericLeadingZeros', 'true'|"
            "'allowNonNumericNumbers', 'false'|'allowSingleQuotes', 'false'",
        ),
        f"from_json({MEMBER}, 'a DATE', map('dateFormat', 'dd/MM/yyyy'))",
        f"from_json({MEMBER}, 'a TIMESTAMP', map('timeZone', 'Asia/Tokyo'))",
        *calls("get_json_object", f"{MEMBER}, '$.a'", "scalar, '$'", "json, path", "json2, path", "json, path2"),
        *calls("json_array_length json_object_keys", "scalar"),
        *each("to_json(?)", "struct(f, wide, tiny, prose)|xs|tags|array(pair)|map(id, ts)|map(array(id), d)"),
        *each(
            "to_json(struct(s, d, ts, ntz), map(?))",
            "'ignoreNullFields', 'false'|'pretty', 'true'|'dateFormat', 'd MMM y'|'timeZone', 'UTC'",
        ),
    ],
    "csv": [
        *each("from_csv(cell || ',1', 'a ?, z INT')", FIELD_TYPES),
        *each(
            "from_csv(cell || ',1', 'a STRING, z INT', map(?))",
            """'sep', ';'|'quote', "'"|'escape', '"'|'nullValue', 'null'|'emptyValue', 'e'|'mode', 'FAILFAST'|"""
            "'ignoreLeadingWhiteSpace', 'true', 'ignoreTrailingWhiteSpace', 'true'",
        ),
        *("from_csv(csv, 'a INT, _corrupt_record STRING')", "from_csv(cell, 'a DATE', map('dateFormat', 'dd/MM/y'))"),
        *each("to_csv(struct(?))", "cell, prose|f, wide, bytes|ints, tags, pair|ym, dt"),
        *each(
            "to_csv(struct(cell, i), map(?))",
            """'sep', ';'|'quoteAll', 'true'|'escape', '"'|'nullValue', 'n'|'escapeQuotes', 'false'|'quote', ''""",
        ),
    ],
    "xml": [
        *each(f"from_xml({RECORD}, 'a ?, z INT')", f"{FIELD_TYPES}|{NESTED_TYPES}|STRUCT<_VALUE: STRING, _c: INT>"),
        *each(
            f"from_xml({RECORD}, 'a INT, z INT', map(?))",
            "'mode', 'FAILFAST'|'nullValue', 'null'|'ignoreSurroundingSpaces', 'false'",
        ),
        *each("to_xml(?)", "struct(f, wide, bytes)|struct(words, pair)|named_struct('_c', s, '_VALUE', cell)"),
        *each("xpath_string(xml, '?')", "/r|//a[2]|r/@a|count(//a)|sum(r/a)|r/a > 1|name(r/*[last()])"),
    ],
    "variant": [
        *each(f"TRY_CAST({VARIANT} AS ?)", f"{FIELD_TYPES}|{NESTED_TYPES}|BINARY"),
        *each(f"CAST({VARIANT} AS ?)", "INT|DECIMAL(5,1)|DATE|ARRAY<INT>"),
        *calls("to_json schema_of_variant is_variant_null", VARIANT),
        *calls("to_json schema_of_variant", *each("CAST(? AS VARIANT)", "tiny|f|x|wide|s|bytes|d|ts|ntz|xs|flag")),
        *each("TRY_CAST(CAST(? AS VARIANT) AS STRING)", "x|m|bytes|ts|ntz"),
        *each("TRY_CAST(CAST(? AS VARIANT) AS TIMESTAMP)", "big|x|wide|d|ntz|flag"),
        *calls("variant_get try_variant_get", "try_parse_json(json), path, 'STRING'"),
        *("try_parse_json(json):a.b[0]::int", "to_json(to_variant_object(tags))"),
    ],
}

AGGREGATES = [
    *calls("sum try_sum avg try_avg mean min max median", "i", "big", "x", "m", "wide", "dt2"),
    *calls("min max count approx_count_distinct", "s", "ts", "xs"),
    *calls("std stddev stddev_pop stddev_samp variance var_pop var_samp skewness kurtosis", "n", "m"),
    *calls("corr covar_pop covar_samp regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope", "n, n2"),
    *calls("regr_sxx regr_sxy regr_syy", "n, n2"),
    *calls("any some every bool_and bool_or count_if", "flag"),
    *calls("bit_and bit_or bit_xor", "i"),
    *calls("schema_of_variant_agg", VARIANT),
    *each("bitmap_count(?(bytes))", "bitmap_or_agg|bitmap_and_agg"),
    *each("theta_sketch_estimate(theta_?(theta_sketch_agg(n), theta_sketch_agg(n2)))", "union|intersection|difference"),
    *each("kll_sketch_get_?", "n_float(kll_sketch_agg_float(f))|quantile_bigint(kll_sketch_agg_bigint(big), 0.5)"),
    *("hex(count_min_sketch(s, 0.5d, 0.5d, 1))", "histogram_numeric(id, 20)"),
    *("bitmap_count(bitmap_construct_agg(abs(n)))", "theta_sketch_estimate(theta_sketch_agg(x))"),
    *calls("max_by min_by", "s, id"),
    *calls("percentile percentile_approx approx_percentile", "m, 0.3", "i, array(0, 0.5, 1)"),
    *each("?(0.25) WITHIN GROUP (ORDER BY n DESC)", "percentile_cont|percentile_disc"),
    *each("?(s, ',') WITHIN GROUP (ORDER BY s)", "listagg|string_agg"),
    *each("sort_array(?(s))", "collect_list|collect_set|array_agg"),
    *(
        "count(DISTINCT x)",
        "sum(DISTINCT n)",
        "mode() WITHIN GROUP (ORDER BY n)",
        "hll_sketch_estimate(hll_sketch_agg(s))",
    ),
]

GENERATORS = [
    *calls("explode posexplode_outer", "xs"),
    *calls("explode_outer posexplode", "tags"),
    *calls("inline inline_outer", "IF(flag, array(pair, pair2), NULL)"),
    *("stack(2, i, s, n)", "json_tuple(json, 'a', part, 'b')"),
]

WINDOWS = [
    *(f"{call} OVER (PARTITION BY g ORDER BY x)" for call in calls("rank dense_rank percent_rank cume_dist", "")),
    *(
        f"{call} OVER (PARTITION BY g ORDER BY id)"
        for call in (
            *("row_number()", "ntile(4)", "nth_value(s, 2)", "lag(x)", "lead(s, 2, part)"),
            *calls("first first_value last last_value any_value", "s", "s, true"),
        )
    ),
    *each("?(m) OVER (PARTITION BY g ORDER BY n RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING)", "sum|avg|min|count"),
    *each("sum(m) OVER (PARTITION BY g ORDER BY ?)", "x|flag, ints"),
    "sum(m) OVER (PARTITION BY g ORDER BY n RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)",
]


OTHER_TYPES = ("NULL", "flag", "big", "x", "m", "numeral", "bytes", "d", "ntz", "dt2", "ints")


def mistyped(expressions: Iterable[str]) -> list[str]:
    """The first call of each function, with each of its columns in turn replaced by one of every other type."""
    firsts: dict[str, str] = {}
    for expression in expressions:
        if found := re.fullmatch(r"([a-z_0-9]+)\([^()]*\)|\w+ (\S+) \w+", expression):
            firsts.setdefault(found[1] or found[2], expression)
    return [
        re.sub(rf"\b{column}\b(?!\()", other, expression)
        for expression in firsts.values()
        for column in columns_in(expression)
        for other in OTHER_TYPES
    ]
