//! Settings that change what a statement means.

use super::Zone;

choice!(StoreAssignment: Ansi = "ANSI", Legacy = "LEGACY", Strict = "STRICT");
choice!(TimestampType: Ltz = "TIMESTAMP_LTZ", Ntz = "TIMESTAMP_NTZ");
choice!(DuplicateKeys: Exception = "EXCEPTION", LastWin = "LAST_WIN");

settings! {
    ANSI: bool = "spark.sql.ansi.enabled", "true", Session,
        "Overflow and bad casts are errors. When false, they wrap or give NULL, as in Spark 3.";
    CASE_SENSITIVE: bool = "spark.sql.caseSensitive", "false", Session,
        "Names of columns and aliases must match in case.";
    QUOTED_REGEX_COLUMN_NAMES: bool = "spark.sql.parser.quotedRegexColumnNames", "false", Session,
        "A backquoted name in a select list is a regular expression that picks columns.";
    GROUP_BY_ORDINAL: bool = "spark.sql.groupByOrdinal", "true", Session,
        "An integer in GROUP BY is a position in the select list.";
    ORDER_BY_ORDINAL: bool = "spark.sql.orderByOrdinal", "true", Session,
        "An integer in ORDER BY is a position in the select list.";
    STORE_ASSIGNMENT: StoreAssignment = "spark.sql.storeAssignmentPolicy", "ANSI", Session,
        "Which casts an INSERT may apply: ANSI, LEGACY or STRICT.";
    DECIMAL_PRECISION_LOSS: bool = "spark.sql.decimalOperations.allowPrecisionLoss", "true", Session,
        "A decimal result past 38 digits gives up fractional digits. When false, it keeps them and may overflow.";
    TIME_ZONE: Zone = "spark.sql.session.timeZone", "UTC", Session,
        "The session's time zone. A server starts with the machine's.";
    TIMESTAMP_TYPE: TimestampType = "spark.sql.timestampType", "TIMESTAMP_LTZ", Session,
        "The type that the word TIMESTAMP stands for: TIMESTAMP_LTZ or TIMESTAMP_NTZ.";
    DUPLICATE_MAP_KEYS: DuplicateKeys = "spark.sql.mapKeyDedupPolicy", "EXCEPTION", Session,
        "What a repeated key in a new map does: EXCEPTION or LAST_WIN.";
    LEGACY_SIZE_OF_NULL: bool = "spark.sql.legacy.sizeOfNull", "true", Session,
        "With ANSI mode off, `size(NULL)` is -1.";
    DOUBLE_QUOTED_IDENTIFIERS: bool = "spark.sql.ansi.doubleQuotedIdentifiers", "false", Session,
        "In ANSI mode, double quotes make an identifier, not a string.";
    ENFORCE_RESERVED_KEYWORDS: bool = "spark.sql.ansi.enforceReservedKeywords", "false", Session,
        "In ANSI mode, the keywords that the SQL standard reserves cannot be identifiers.";
    ESCAPED_STRING_LITERALS: bool = "spark.sql.parser.escapedStringLiterals", "false", Session,
        "String literals keep their backslashes, as in Spark 1.6.";
    SUBSTITUTE_VARIABLES: bool = "spark.sql.variable.substitute", "true", Session,
        "Replace `${name}` in statements.";
}
