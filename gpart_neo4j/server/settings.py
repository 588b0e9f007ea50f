"""The Neo4j versions on offer, and how each is configured."""

from dataclasses import dataclass, field

DEFAULT_VERSION = "5.26"
DEFAULT_HEAP = "2g"
# Not Neo4j's own 7687, which the user's real server may want later.
DEFAULT_PORT = 7697
ADMIN_CLASS = "org.neo4j.cli.AdminTool"

JVM_OPTIONS = (
    *(
        f"--add-opens=java.base/{package}=ALL-UNNAMED"
        for package in ("java.nio", "java.io", "sun.nio.ch", "java.util.concurrent")
    ),
    "--enable-native-access=ALL-UNNAMED",
    "--sun-misc-unsafe-memory-access=allow",
    "-XX:+UseParallelGC",
    "-XX:+ExitOnOutOfMemoryError",
)

_SETTINGS = {
    "server.default_listen_address": "127.0.0.1",
    "server.http.enabled": "false",
    "server.https.enabled": "false",
    "dbms.security.auth_enabled": "true",
    "dbms.usage_report.enabled": "false",
    "client.allow_telemetry": "false",
    "server.bolt.telemetry.enabled": "false",
    # Nothing here is backed up or replicated, so old transaction logs only fill the disk.
    "db.tx_log.rotation.retention_policy": "keep_none",
    "db.tx_log.preallocate": "false",
}


@dataclass(frozen=True)
class Version:
    main_class: str
    settings: dict[str, str] = field(default_factory=dict)

    def configuration(self, port: int) -> str:
        """The text of `neo4j.conf`."""
        address = f"127.0.0.1:{port}"
        bolt = {"server.bolt.listen_address": address, "server.bolt.advertised_address": address}
        return "".join(
            f"{key}={value}\n" for key, value in (_SETTINGS | self.settings | bolt).items()
        )


VERSIONS = {
    "5.26": Version("org.neo4j.server.CommunityEntryPoint"),
    "2026.08": Version(
        "org.neo4j.server.Neo4jCommunity",
        {"dbms.fleet_manager.enabled": "false", "server.fleet_discovery.enabled": "false"},
    ),
}
