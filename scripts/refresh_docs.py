"""Rewrites the output shown in the docs, by running the command in the comment above each block.

`run` blocks are checked by the tests. `measure` blocks hold timings, and are only refreshed.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- (run|measure): (.*) -->\n```\n)((?s:.*?))(```\n)")
_TENSORFLOW_LOG = re.compile(r"^(WARNING: All log|[IWE]\d{4} |To enable the following).*\n", re.M)


def output_of(command):
    program, *arguments = shlex.split(command)
    launcher = ["-m", "tensorshare"] if program == "tensorshare" else []
    done = subprocess.run(
        [sys.executable, *launcher, *arguments],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    )
    said = _TENSORFLOW_LOG.sub("", done.stderr)
    tells_of_runs = arguments[0] in ("bisect", "whatif")
    return said + done.stdout if tells_of_runs else done.stdout + said  # as they came


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(BLOCK.sub(lambda m: m[1] + output_of(m[3]) + m[5], page.read_text()))
