"""The `gpart` command as a process of its own."""

from gpart_neo4j.runtime import startup


def run() -> None:
    with startup.own_process():
        from gpart_neo4j.cli import main

        main(prog_name="gpart")


if __name__ == "__main__":
    run()
