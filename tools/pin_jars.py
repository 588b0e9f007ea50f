"""Print the pin list of a Maven artifact and all that it needs: coordinates and SHA-256 sums.

python tools/pin_jars.py org.neo4j:neo4j:5.26.30 > gpart_neo4j/server/pins/5.26.txt
"""

import sys
import tomllib

import jgo

lock = tomllib.loads((jgo.build(sys.argv[1]).path / "jgo.lock.toml").read_text())
pins = {
    ":".join(jar[key] for key in ("groupId", "artifactId", "version", "classifier") if key in jar)
    + f" {jar['sha256']}\n"
    for jar in lock["dependencies"]
    if jar["packaging"] == "jar"
}
sys.stdout.writelines(sorted(pins))
