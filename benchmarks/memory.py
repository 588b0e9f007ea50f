"""`--estimate` as a ratio to the measured peak of the whole command, on graphs in files.

python -m benchmarks.memory DATA
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import common, generated

CUT = ("partition", "--parts", 16)
LEARN = ("classify", "--target-property", "category", "--model-name", "m", "--replace-model")


def cases(data, made):
    spread = generated.folder(made / "generated", 100_000, 2_000_000, width=128)
    for folder in (data / "cora", data / "ego-twitter", data / "road-fla", spread):
        yield folder, (*CUT, "--quality", "fast")
        yield folder, CUT
        yield folder, (*CUT, "--method", "multilevel")
    yield spread, ("evaluate", "--partition-property", "region")
    for name in ("cora", "cit-hepph"):
        yield data / name, (*CUT, "--method", "gap")
    for folder in (data / "cora", data / "amazon-computers", data / "facebook-pages", spread):
        yield folder, (*LEARN, "--epochs", 1)
        yield folder, ("predict", "--model-name", "m")
    for name in ("codex-s", "facebook-pages", "wn18rr", "web-cnr-2000"):
        yield data / name, ("predict-links", "--time-limit", 30)


def estimates(options):
    """Memory does not depend on the count of epochs, so classify trains for one."""
    with TemporaryDirectory() as made:
        os.environ["GPART_HOME"] = made
        for folder, words in cases(options.data, Path(made)):
            estimate = common.gpart(*words, "--graph", folder, "--estimate").result["bytesExpected"]
            peak = common.gpart(*words, "--graph", folder).peak
            yield {
                "graph": folder.name,
                "command": " ".join([words[0], *map(str, words[3:5] * (words[:3] == CUT))]),
                "peak MB": peak // 10**6,
                "estimate / peak": estimate / peak,
            }


if __name__ == "__main__":
    common.run_studies(common.arguments(__doc__), {"estimates": estimates})
