"""Scripts that go past a limit, each with words of its refusal. They are functions because some are large."""

MIB = 1 << 20
TABLE = "CREATE TABLE t (k String NOT NULL, v String, PRIMARY KEY (k));"


def listed(pattern, count, separator=", "):
    return separator.join(pattern.format(n=n, next=n + 1) for n in range(count))


def chain(first, step, count, last):
    """Names $n0, and then each of `count` more from the one before."""
    return f"$n0 = {first}; {listed('$n{next} = ' + step + ';', count, ' ')} {last.format(f'$n{count}')}"


def nested(opening, core, closing, count):
    return opening * count + core + closing * count


def json_value(document, path):
    return f"SELECT JSON_QUERY(CAST('{document}' AS Json), '{path}' WITH UNCONDITIONAL ARRAY WRAPPER)"


def dense_json(values):
    return "[" + "1," * (values - 2) + "1]"


PAST_A_LIMIT = {
    "script": (lambda: "SELECT 1;" + " " * 64 * MIB, "64 MiB"),
    "tokens": (lambda: "SELECT [" + "1," * 30_000_000 + "1]", "5000000 words"),
    "brackets": (lambda: "SELECT " + nested("(", "1", ")", 100_000), "200 levels"),
    "operators": (lambda: "SELECT 1" + " + 1" * 100_000, "200 levels"),
    "type": (lambda: f"SELECT CAST(NULL AS {nested('List<', 'Int32', '>', 100_000)})", "200 levels"),
    "named depth": (lambda: chain("1", "$n{n} + 1", 20_000, "SELECT {}"), "500 levels"),
    "lambda calls": (
        lambda: chain("($x) -> ($x + 1)", "($x) -> ($n{n}($n{n}($x)))", 40, "SELECT {}(1)"),
        "500 levels",
    ),
    "lambda fan-out": (
        lambda: chain("($x) -> ($x)", "($x) -> ($n{n}($x + 1) + $n{n}($x * 2))", 40, "SELECT {}(1)"),
        "200000 expressions",
    ),
    "list lambdas": (lambda: "SELECT " + nested("ListMap([1], ($x) -> (", "$x", "))", 33), "32 deep"),
    "type parts": (lambda: chain("1", "($n{n}, $n{n})", 60, "SELECT {}"), "20000 parts"),
    "long list": (lambda: "SELECT ListFromRange(0, 2000000000)", "512 MiB"),
    "doubled text": (lambda: chain("'x'", "$n{n} || $n{n}", 60, "SELECT LENGTH({})"), "512 MiB"),
    "doubled list": (lambda: chain("[1]", "ListExtend($n{n}, $n{n})", 60, "SELECT {}"), "512 MiB"),
    "list of lists": (
        lambda: "SELECT ListMap(ListFromRange(0, 100000), ($n) -> (ListFromRange(0, $n)))",
        "512 MiB",
    ),
    "replicated text": (lambda: f"SELECT ListConcat(ListReplicate('{'x' * 100_000}', 1000000))", "512 MiB"),
    "subquery depth": (lambda: nested("SELECT * FROM (", "SELECT 1 AS a", ")", 65), "64 deep"),
    "selects": (
        lambda: chain(
            "SELECT 1 AS a", "SELECT a FROM $n{n} UNION ALL SELECT a FROM $n{n}", 25, "SELECT * FROM {}"
        ),
        "10000 SELECTs",
    ),
    "joins": (lambda: f"{TABLE} SELECT t.k FROM t {listed('CROSS JOIN t AS t{n}', 101, ' ')}", "100 joins"),
    "query columns": (lambda: f"SELECT {listed('1 AS c{n}', 100_000)}", "4096 columns"),
    "dense query columns": (lambda: "SELECT " + "1," * 2_400_000 + "1", "4096 columns"),
    "IN subquery": (
        lambda: (
            f"{TABLE} UPSERT INTO t (k) VALUES ('a'); SELECT k FROM t WHERE k IN (SELECT '{'x' * 2000}' || "
            "CAST(n AS String) FROM AS_TABLE(ListMap(ListFromRange(0, 1000000), ($n) -> (<|n: $n|>))))"
        ),
        "512 MiB",
    ),
    "JSON depth": (lambda: f"SELECT Json('{nested('[', '', ']', 1_000_000)}')", "256 levels"),
    "JSON values": (lambda: f"SELECT CAST('{dense_json(30_000_000)}' AS JsonDocument)", "8388608 values"),
    "JSON values under a path": (lambda: json_value(dense_json(30_000_000), "$"), "8388608 values"),
    "JSON values beside a member": (
        lambda: f"SELECT CAST('{dense_json(30_000_000)}' AS Json).a",
        "8388608 values",
    ),
    "JSON path depth": (lambda: json_value("1", nested("(", "$", ")", 100_000)), "200 levels"),
    "JSON path work": (lambda: json_value(nested("[", "1", "]", 60), "$" + "[0, 0]" * 60), "too much work"),
    "table columns": (
        lambda: f"CREATE TABLE w ({listed('c{n} Int32', 100_000)}, PRIMARY KEY (c0))",
        "4096 columns",
    ),
    "name": (lambda: f"CREATE TOPIC {'n' * 1025}", "1024 bytes"),
    "key": (lambda: f"{TABLE} UPSERT INTO t (k) VALUES ('{'k' * (MIB + 1)}')", "1 MiB"),
    "row": (lambda: f"{TABLE} UPSERT INTO t (k, v) VALUES ('k', '{'v' * 16 * MIB}')", "16 MiB"),
    "partitions": (lambda: "CREATE TOPIC p WITH (min_active_partitions = 1025)", "1024"),
    "consumers": (lambda: f"CREATE TOPIC p ({listed('CONSUMER c{n}', 100_000)})", "3000 consumers"),
}

ROWS = " FROM generate_series(1, 3) AS t (n)"
# Short queries of PostgreSQL's clients that DuckDB would make exponentially larger.
EXPANDING_QUERIES = {
    "nested CASE": "SELECT " + nested("CASE ", "n", " WHEN 1 THEN 1 WHEN 2 THEN 2 END", 40) + ROWS,
    "wide CASE": "SELECT " + nested("CASE ", "n", listed(" WHEN {n} THEN 1.", 300, "") + " END", 4) + ROWS,
    "BETWEEN": "SELECT " + nested("(", "n > 1", " BETWEEN false AND true)", 40) + ROWS,
    "10 BETWEENs": "SELECT " + nested("(", "n > 1", " BETWEEN false AND true)", 10) + ROWS,
    "13 divisions": "SELECT n" + " / n" * 13 + ROWS,
    "macro": "SELECT " + nested("split_part(", "n::text", ", ',', 1)", 40) + ROWS,
    "macro in NULLIF": "SELECT " + nested("nullif(fmod(", "n", ", 2), 0)", 9) + ROWS,
    "aliases": "SELECT n AS a0, " + listed("a{n} + a{n} AS a{next}", 40) + ROWS,
}

TO_1000 = ", '1', repeat('1', 1000))"
# Short queries that would build gigabytes of text or arrays, each with the SQLSTATE of its refusal.
GROWING_QUERIES = {
    "replace": (f"SELECT length({nested('replace(', 'n::text', TO_1000, 4)}) {ROWS}", "54000"),
    "constant replace": (f"SELECT length({nested('replace(', 'chr(49)', TO_1000, 4)})", "54000"),
    "regexp_replace": (
        f"SELECT length(regexp_replace(repeat('x', 10000) || n, 'X', repeat('y', 200000), 'gi')) {ROWS}",
        "54000",
    ),
    "groups": (
        rf"SELECT length(regexp_replace(repeat('x', 100000), '.*', repeat('\0', 20000))) {ROWS}",
        "54000",
    ),
    "JSON tree": (
        "SELECT ('[' || repeat(' ', 16000000) || repeat('1,', 500000) || '1]')::jsonb @> '1'",
        "54000",
    ),
    "many rows": (
        "SELECT sum(length(repeat(n || repeat('x', 1000), 2000))) FROM generate_series(1, 2000) t (n)",
        "53200",
    ),
    "doubling": (
        "SELECT length(list_reduce(array_agg(n::text), lambda a, b: a || a)) "
        "FROM generate_series(1, 32) t (n)",
        "53200",
    ),
    "series": (
        "SELECT count(*) FROM (SELECT generate_series(1, n + 200000) FROM generate_series(1, 2000) t (n)) s",
        "53200",
    ),
    "in our function": (
        "SELECT sum(length(replace(n || 'x', 'x', repeat('y', 1000000)))) "
        "FROM generate_series(1, 2000) t (n)",
        "53200",
    ),
    "printf": (f"SELECT length(printf('%2000000000d', n)) {ROWS}", "42883"),
    "with labels": (f"SELECT length(format(a := '{{:2000000000}}', b := n)) {ROWS}", "42883"),
}
