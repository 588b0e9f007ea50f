"""Running the command as torchrun does."""

import json
import subprocess
import sys


def torchrun(*words, ranks=2, program=("-m", "gpart_neo4j")):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", str(ranks)]
    rendezvous = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    line = [*launcher, *rendezvous, "--local-addr", "127.0.0.1", *program, *map(str, words)]
    return subprocess.run(line, capture_output=True, text=True, check=False, timeout=400)


def result_of(*words, **options):
    done = torchrun(*words, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
