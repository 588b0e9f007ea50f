from gpart_neo4j.cli import main

main(prog_name="gpart")
