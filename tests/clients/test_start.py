"""`firesteel serve`: its flags, its configuration files, its refusals, and how it stops."""

import shlex
import socket

import pytest

from process import ANY_PORT, BINARY, ENDLESS, eventually, run
from rpc import Connection, Refused, State, connect

SPARK_FLAGS = """
    --name spark_sql_thriftserver2 --master 'local[2]' --deploy-mode client
    --driver-cores 4 --driver-memory 8g --executor-cores 4 --executor-memory 6g
    --conf spark.scheduler.mode=FAIR --conf spark.hadoop.fs.hdfs.impl.disable.cache=true
    --conf spark.serializer=org.apache.spark.serializer.KryoSerializer
    --conf spark.kryoserializer.buffer.max=1024m --conf spark.driver.maxResultSize=6g
    --hiveconf hive.server2.thrift.bind.host=127.0.0.1
"""


def hive_site(properties):
    entries = (f"<property><name>{name}</name><value>{value}</value></property>" for name, value in properties.items())
    return f'<?xml version="1.0"?>\n<configuration>{"".join(entries)}</configuration>'


def can_listen(host, port=0):
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError:
        return False
    return True


@pytest.mark.skipif(not can_listen("127.0.0.1", 10000), reason="port 10000 is taken")
def test_no_flags(start):
    server = start(any_port=False)
    assert server.url == "jdbc:hive2://127.0.0.1:10000/default"
    assert [listener.laddr.ip for listener in server.process.net_connections()] == ["127.0.0.1"]


def test_tables_are_under_the_working_folder_and_outlive_the_server(start, tmp_path):
    server = start()
    connect(server).query("CREATE TABLE kept USING parquet AS SELECT 7 AS n")
    server.kill()
    assert list((tmp_path / "spark-warehouse/kept").glob("*.parquet"))
    assert connect(start()).query("SELECT n FROM kept") == [(7,)]


def test_the_flags_of_sparks_script(start):
    server = start(*shlex.split(SPARK_FLAGS))
    assert connect(server).setting("spark.driver.memory") == "8g"
    (line,) = [line for line in server.log().splitlines() if "Not needed" in line]
    assert "spark.serializer" in line
    assert "spark.scheduler.mode" not in line


def test_precedence(start, tmp_path):
    keys = ["hive.a", "hive.b", "hive.c", "hive.d"]
    (tmp_path / "hive-site.xml").write_text(hive_site(dict.fromkeys(keys, "site")))
    (tmp_path / "spark-defaults.conf").write_text("".join(f"spark.hadoop.{key}  defaults \n" for key in keys[1:]))
    flags = "--hiveconf hive.d=hiveconf --conf spark.hive.c=conf --conf spark.hive.d=conf"
    memory = "--driver-memory 2g --conf spark.driver.memory=1g"
    client = connect(start(*flags.split(), *memory.split(), SPARK_CONF_DIR=tmp_path, SPARK_DRIVER_MEMORY="3g"))
    assert [client.setting(key) for key in [*keys, "spark.driver.memory"]] == [
        "site",
        "defaults",
        "conf",
        "hiveconf",
        "2g",
    ]


@pytest.mark.parametrize(("flags", "expected"), [([], "<undefined>"), (["--load-spark-defaults"], "1")])
def test_a_properties_file_takes_the_place_of_the_defaults(start, tmp_path, flags, expected):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/spark-defaults.conf").write_text("spark.a 1\nspark.b 1\n")
    (tmp_path / "mine.conf").write_bytes("\ufeffspark.b = 火\\\r\n  石\r\n# spark.b 3\r\n".encode())
    client = connect(start("--properties-file", "mine.conf", *flags, SPARK_HOME=tmp_path))
    assert (client.setting("spark.a"), client.setting("spark.b")) == (expected, "火石")


@pytest.mark.parametrize(("flags", "folder"), [([], "hive"), (["--conf", "spark.sql.warehouse.dir=mine"], "mine")])
def test_the_warehouse(start, tmp_path, flags, folder):
    (tmp_path / "hive-site.xml").write_text(hive_site({"hive.metastore.warehouse.dir": f"file:{tmp_path}/hive"}))
    connect(start(*flags, SPARK_CONF_DIR=tmp_path)).query("CREATE TABLE t USING parquet AS SELECT 1 AS n")
    assert list((tmp_path / folder / "t").glob("*.parquet"))


@pytest.mark.parametrize(
    ("flags", "hour"),
    [
        ([], "09"),
        (["--driver-java-options", "-Xss4m -Duser.timezone=GMT+8"], "08"),
        (["--conf", "spark.sql.session.timeZone=Europe/Paris"], "01"),
    ],
)
def test_the_time_zone_is_the_machines(start, flags, hour):
    client = connect(start(*flags, TZ="Asia/Tokyo"))
    assert client.query("SELECT TIMESTAMP '2024-01-01 00:00:00Z'") == [(f"2024-01-01 {hour}:00:00",)]


@pytest.mark.skipif(not can_listen("::1"), reason="this machine has no IPv6")
def test_ipv6(start):
    server = start("--hiveconf", "hive.server2.thrift.bind.host=::1")
    assert server.url.startswith("jdbc:hive2://[::1]:")
    assert Connection(server.port, host="::1").open().query("SELECT 1") == [(1,)]


def test_a_host_name_is_served_on_each_of_its_addresses(start):
    server = start(HIVE_SERVER2_THRIFT_BIND_HOST="localhost")
    addresses = {address[0] for *_, address in socket.getaddrinfo("localhost", None) if can_listen(address[0])}
    assert {Connection(server.port, host=host).open().query("SELECT 1")[0] for host in addresses} == {(1,)}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--driver-memory 8gigs", ["'8gigs'", "spark.driver.memory", "such as 512m"]),
        ("--executor-memory lots", ["'lots'", "--executor-memory", "such as 512m"]),
        ("--deploy-mode cluster", ["'cluster'", "--deploy-mode client"]),
        ("--master yarn", ["'yarn'", "local[N]"]),
        ("--hiveconf hive.server2.authentication=KERBEROS", ["'KERBEROS'", "NONE, NOSASL"]),
        ("--hiveconf hive.server2.transport.mode=http", ["'http'", "binary"]),
        ("--hiveconf hive.server2.use.SSL=true", ["hive.server2.use.SSL", "false"]),
        ("--conf firesteel.files.alowed=x", ["Did you mean firesteel.files.allowed?"]),
        ("--conf spark.ui.enabled", ["spark.ui.enabled", "KEY=VALUE"]),
        ("--driver-memroy 1g", ["--driver-memroy", "--driver-memory"]),
        ("--properties-file nowhere.conf", ["nowhere.conf", "No such file"]),
    ],
)
def test_a_bad_start_gets_one_line(tmp_path, flags, words):
    result = run(BINARY, "serve", *ANY_PORT, *flags.split(), folder=tmp_path, timeout=20)
    (line,) = result.stderr.splitlines()
    assert result.returncode > 0
    assert [word for word in words if word not in line] == []
    assert list(tmp_path.iterdir()) == []


def test_a_taken_port_gets_one_line(server, tmp_path):
    result = run(BINARY, "serve", "--hiveconf", f"hive.server2.thrift.port={server.port}", folder=tmp_path)
    (line,) = result.stderr.splitlines()
    assert f"127.0.0.1:{server.port}: the port is taken" in line
    assert "--hiveconf hive.server2.thrift.port=" in line


def test_a_broken_file_is_named(tmp_path):
    (tmp_path / "hive-site.xml").write_text("<configuration>\n<property></configuration>")
    (line,) = run(BINARY, "serve", *ANY_PORT, folder=tmp_path, SPARK_CONF_DIR=tmp_path).stderr.splitlines()
    assert "hive-site.xml" in line
    assert "2:11" in line


def test_sigterm_lets_a_fetch_finish(start):
    server = start("--conf", "firesteel.results.bufferSize=100k")
    client = connect(server)
    operation = client.execute("SELECT id FROM range(200000)")
    server.process.terminate()
    eventually(lambda: not any(open.status == "LISTEN" for open in server.process.net_connections()))
    with pytest.raises(Refused, match="SERVER_STOPPING"):
        client.execute("SELECT 1")
    assert sorted(client.fetch_all(operation, 10_000)) == [(number,) for number in range(200_000)]
    assert server.process.wait(20) == 0


def test_sigterm_does_not_wait_for_ever(start):
    server = start("--conf", "firesteel.server.drainTimeout=1s", "--hiveconf", "hive.server2.long.polling.timeout=200")
    client = connect(server)
    operation = client.execute(ENDLESS, runAsync=True)
    server.process.terminate()
    assert client.status(operation).operationState == State.RUNNING_STATE
    assert server.process.wait(20) == 0
