"""A throw-away Kafka broker, and Kafka Connect with Debezium, on free loopback ports.

Both come from Maven Central. `python -m tools.kafka` runs a broker until it is interrupted.
"""

import base64
import contextlib
import dataclasses
import http.client
import json
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from bench.freshet_server import HOST, PATIENCE_S, make_certificate
from bench.postgres_server import SUPERUSER, PostgresServer
from tools import jvm
from tools.ports import reserve_ports

KAFKA_VERSION = "4.4.0"
DEBEZIUM_VERSION = "3.7.1.Final"
LOGGER = "org.slf4j:slf4j-simple:1.7.36"
BROKER_JARS = [f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}", LOGGER]
CONNECT_JARS = [
    *(f"org.apache.kafka:connect-{name}:{KAFKA_VERSION}" for name in ("runtime", "json", "transforms")),
    f"io.debezium:debezium-connector-postgres:{DEBEZIUM_VERSION}",
    LOGGER,
]
# For programs that live a minute and move little data: compiling them well would cost more than it saves.
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms256m", "-Xmx1g"]
FULL_SPEED = ["-XX:+UseParallelGC", "-Xms1g", "-Xmx1g"]
USER = "app"
SASL_MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
BROKER_SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "listener.security.protocol.map": (
        "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL"
    ),
    "sasl.enabled.mechanisms": ",".join(SASL_MECHANISMS),
    "ssl.keystore.type": "PEM",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    # The rest shortens waits: for a group to form or to miss a member, for compaction, for a restart.
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "log.cleaner.backoff.ms": "500",
    "log.cleaner.dedupe.buffer.size": str(4 << 20),
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "4000",
    "num.network.threads": "1",
    "num.io.threads": "2",
}


def write_properties(path: Path, settings: Mapping[str, str]) -> None:
    path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))


class JavaServer:
    """Runs for the length of a `with` block, which leaves nothing behind. Its ports survive a restart."""

    def __init__(self, name: str, jars: list[str], flags: list[str], scratch: Path | None) -> None:
        self._java = [jvm.java(), *flags, "-cp", jvm.classpath(*jars)]
        self._process: subprocess.Popen[bytes] | None = None
        self.name = name
        self.folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=scratch)).resolve()
        self.properties = self.folder / "properties"
        self.log = self.folder / "log"
        self.log.touch()

    def __enter__(self) -> Self:
        try:
            self._initialise()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(hard=True)
        shutil.rmtree(self.folder)

    def _initialise(self) -> None:
        raise NotImplementedError

    def start(self) -> None:
        """Returns once the server is ready."""
        raise NotImplementedError

    def stop(self, hard: bool = False) -> None:
        """A hard stop is SIGKILL."""
        if self._process:
            self._process.send_signal(signal.SIGKILL if hard else signal.SIGTERM)
            self._process.wait(PATIENCE_S)
            self._process = None

    def restart(self, hard: bool = False) -> None:
        self.stop(hard)
        self.start()

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    def _launch(self, *arguments: str | Path) -> subprocess.Popen[bytes]:
        quiet = ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", f"-Djava.io.tmpdir={self.folder}"]
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                [*self._java, *quiet, *arguments],
                cwd=self.folder,
                env=jvm.variables(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self._process

    def _wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            if not self._process or self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self.name} did not become ready:\n{self.log.read_text()}")
            time.sleep(0.05)


@dataclasses.dataclass(frozen=True)
class Listeners:
    """Each is HOST:PORT. Those with SASL take USER and `password`, by any of SASL_MECHANISMS."""

    plain: str
    sasl: str
    tls: str
    sasl_tls: str
    password: str
    ca_file: str

    def declaration(self, name: str = "bus", options: str = "") -> str:
        """The YQL that makes the broker an external data source."""
        given = f"LOCATION = '{self.plain}', AUTH_METHOD = 'NONE'{', ' if options else ''}{options}"
        return f"CREATE EXTERNAL DATA SOURCE {name} WITH (SOURCE_TYPE = 'Kafka', {given});\n"


class KafkaBroker(JavaServer):
    """One node that is its own controller. It creates no topic unasked."""

    def __init__(
        self,
        settings: Mapping[str, str] | None = None,
        scratch: Path | None = None,
        flags: list[str] = QUICK_START,
    ) -> None:
        """`settings` add to BROKER_SETTINGS, and `flags` are Java's. The data go under `scratch`."""
        super().__init__("kafka", BROKER_JARS, flags, scratch)
        self.settings = BROKER_SETTINGS | dict(settings or {})
        self._controller, plain, sasl, tls, sasl_tls = (f"{HOST}:{port}" for port in reserve_ports(self, 5))
        certificate = str(self.folder / "server.crt")
        self.listeners = Listeners(plain, sasl, tls, sasl_tls, secrets.token_hex(12), certificate)

    def _initialise(self) -> None:
        make_certificate(self.folder)
        keystore = self.folder / "keystore.pem"
        keystore.write_text("".join((self.folder / f"server.{kind}").read_text() for kind in ("key", "crt")))
        at = self.listeners
        public = f"PLAINTEXT://{at.plain},SASL_PLAINTEXT://{at.sasl},SSL://{at.tls},SASL_SSL://{at.sasl_tls}"
        settings = self.settings | {
            "log.dirs": str(self.folder / "data"),
            "listeners": f"{public},CONTROLLER://{self._controller}",
            "advertised.listeners": public,
            "controller.quorum.voters": f"1@{self._controller}",
            "ssl.keystore.location": str(keystore),
        }
        users = []
        for mechanism in SASL_MECHANISMS:
            if mechanism == "PLAIN":
                module = f'plain.PlainLoginModule required user_{USER}="{at.password}"'
            else:
                module = "scram.ScramLoginModule required"
                users += ["--add-scram", f"{mechanism}=[name={USER},password={at.password}]"]
            for listener in ("sasl_plaintext", "sasl_ssl"):
                name = f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config"
                settings[name] = f"org.apache.kafka.common.security.{module};"
        write_properties(self.properties, settings)

        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        arguments = [f"--config={self.properties}", f"--cluster-id={cluster}", *users]
        if self._launch("kafka.tools.StorageTool", "format", *arguments).wait(PATIENCE_S) != 0:
            raise RuntimeError(f"Kafka's storage could not be formatted:\n{self.log.read_text()}")

    def start(self) -> None:
        def starts() -> int:
            return self.log.read_text().count("Kafka Server started")

        earlier = starts()
        announce = "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info"
        self._launch(announce, "kafka.Kafka", self.properties)
        self._wait_until(lambda: starts() > earlier)


class KafkaConnect(JavaServer):
    """A standalone worker that has Debezium's PostgreSQL connector and writes JSON."""

    def __init__(self, broker: Listeners, scratch: Path | None = None) -> None:
        super().__init__("connect", CONNECT_JARS, QUICK_START, scratch)
        self.broker = broker
        [self.port] = reserve_ports(self, 1)

    def _initialise(self) -> None:
        settings = {
            "bootstrap.servers": self.broker.plain,
            "listeners": f"http://{HOST}:{self.port}",
            "key.converter": "org.apache.kafka.connect.json.JsonConverter",
            "value.converter": "org.apache.kafka.connect.json.JsonConverter",
            "offset.storage.file.filename": str(self.folder / "offsets"),
            "offset.flush.interval.ms": "1000",
            # Otherwise it reads every class of every jar.
            "plugin.discovery": "service_load",
        }
        write_properties(self.properties, settings)

    def start(self) -> None:
        def healthy() -> bool:
            try:
                return self.request("GET", "/health")[0] == 200
            except ConnectionError:
                return False

        self._launch("org.apache.kafka.connect.cli.ConnectStandalone", self.properties)
        self._wait_until(healthy)

    def request(self, method: str, target: str, body: object = None) -> tuple[int, str]:
        """The status and the text of the REST interface's answer."""
        with contextlib.closing(http.client.HTTPConnection(HOST, self.port, PATIENCE_S)) as connection:
            content = None if body is None else json.dumps(body)
            connection.request(method, target, content, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def _call(self, method: str, target: str, body: object = None) -> Any:
        status, text = self.request(method, target, body)
        if status >= 300:
            raise RuntimeError(f"Kafka Connect answered {method} {target} with {status}: {text}")
        return json.loads(text or "null")

    def capture(self, name: str, server: PostgresServer, database: str, settings: Mapping[str, str]) -> None:
        """Starts a connector that copies and then follows the database's tables, into NAME.SCHEMA.TABLE.

        It makes those topics when it has something to write. NAME is also that of its slot and publication.
        """
        connector = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": HOST,
            "database.port": str(server.port),
            "database.user": SUPERUSER,
            "database.password": server.password,
            "database.dbname": database,
            "topic.prefix": name,
            "slot.name": name,
            "publication.name": name,
            "topic.creation.default.replication.factor": "1",
            "topic.creation.default.partitions": "3",
            "poll.interval.ms": "50",
        }
        self._call("PUT", f"/connectors/{name}/config", connector | dict(settings))

    def check(self, name: str) -> None:
        """Raises if the connector has failed."""
        code, text = self.request("GET", f"/connectors/{name}/status")
        if code != 200:  # It has no status until it has started.
            return
        status = json.loads(text)
        for part in (status["connector"], *status["tasks"]):
            if part["state"] == "FAILED":
                raise RuntimeError(f"the connector {name} failed: {part.get('trace')}")

    def remove(self, name: str) -> None:
        self._call("DELETE", f"/connectors/{name}")


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), KafkaBroker() as broker:
        listeners = broker.folder / "listeners.json"
        listeners.write_text(json.dumps(dataclasses.asdict(broker.listeners)))
        print(f"Kafka listens on {broker.listeners.plain}. The tests use it after:")
        print(f"export FRESHET_TEST_KAFKA={listeners}", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
