"""`firesteel sql`, from scripts and at a terminal."""

import pexpect
import pytest

from process import BINARY, ENDLESS, environment, run


@pytest.fixture
def sql(tmp_path):
    return lambda *flags, **options: run(BINARY, "sql", *flags, folder=tmp_path, **options)


def test_statements_print_as_spark_sql_does(sql):
    result = sql(
        "-e", "-- first\nCREATE TABLE t USING parquet AS SELECT 'a;b' AS s; SELECT s, NULL, 1.50 FROM t -- last"
    )
    assert (result.returncode, result.stdout) == (0, "a;b\tNULL\t1.50\n")
    assert "Fetched 1 row(s)" in result.stderr
    result = sql("-S", "-e", "SHOW TABLES;")
    assert (result.stdout, result.stderr) == ("t\n", "")


def test_files_variables_and_settings(sql, tmp_path):
    (tmp_path / "init.sql").write_text("SET b = 2;")
    (tmp_path / "main.sql").write_bytes("\ufeffSELECT ${a} + ${b} AS n,\r\n 1 / 0 AS `é`;\r\n".encode())
    settings = "--conf", "spark.sql.ansi.enabled=false", "--hiveconf", "hive.cli.print.header=true"
    assert sql("-i", "init.sql", "-f", "main.sql", "--hivevar", "a=1", *settings).stdout.endswith("n\té\n3\tNULL\n")


def test_a_script_on_standard_input_stops_at_its_first_error(sql):
    result = sql(stdin="SELECT 1;\nSELECT 1 / 0;\nSELECT 3;")
    assert (result.returncode, result.stdout) == (1, "1\n")
    assert "[DIVIDE_BY_ZERO]" in result.stderr


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_failure_in_a_file_names_its_line(sql, tmp_path, line_end):
    script = "\ufeff-- a report\nSELECT length('a\nb');\n\n-- next\nSELECT\n  1 / 0;\n".replace("\n", line_end)
    (tmp_path / "job.sql").write_bytes(script.encode())
    result = sql("-f", "job.sql")
    assert (result.stdout, result.stderr.splitlines()[-1]) == ("3\n", "The statement starts on line 6 of job.sql.")
    assert sql(stdin=script).stdout == "3\n"


def test_an_unclosed_quote_is_an_error(sql):
    result = sql("-e", "SELECT 'open")
    assert (result.returncode, "[PARSE_SYNTAX_ERROR]" in result.stderr) == (1, True)


def test_a_long_result_is_whole(sql):
    assert sql("-e", "SELECT id FROM range(20001) ORDER BY id").stdout.split() == list(map(str, range(20001)))


def test_the_prompt(tmp_path):
    def prompt():
        variables = environment(HOME=tmp_path, TERM="xterm")
        shell = pexpect.spawn(BINARY, ["sql"], cwd=tmp_path, env=variables, encoding="utf-8", timeout=30)
        shell.expect_exact("firesteel (default)> ")
        return shell

    def answer(shell, typed, *expected):
        shell.send(typed)
        for text in (*expected, "firesteel (default)> "):
            shell.expect_exact(text)

    shell = prompt()
    answer(shell, "SELECT 1 / 0;\r", "[DIVIDE_BY_ZERO]")
    shell.send(f"{ENDLESS};\r")
    shell.expect_exact("rows read")
    answer(shell, "\x03", "[QUERY_CANCELLED]")
    shell.send("SELECT 6 * 7\r")
    shell.expect_exact("   > ")
    answer(shell, "AS answer;\r", "│ answer │", "│     42 │", "Fetched 1 row(s)")
    shell.sendeof()
    shell.expect(pexpect.EOF)
    assert shell.wait() == 0

    shell = prompt()
    answer(shell, "\x1b[A\r", "│     42 │")
    shell.send("exit;\r")
    shell.expect(pexpect.EOF)
