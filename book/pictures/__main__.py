"""Runs the tutorials' examples and draws their pictures into book/src. It needs the packages of .ci/requirements.txt.

python book/pictures                        # all of them
python book/pictures bracket                # one
python book/pictures bracket --from FOLDER  # from files that the example has written there

The picture NAME.png comes from the file NAME.py beside this one. That file has EXAMPLE, the example's name and arguments
with {folder} for the place of its output, and a function draw(folder) that returns a matplotlib figure.
"""

import argparse
import importlib
import io
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

HERE = Path(__file__).resolve().parent
NAMES = sorted({path.stem for path in HERE.glob("*.py")} - {"__main__", "drawing"})


def make(name: str, written: Path | None) -> None:
    picture = importlib.import_module(name)
    with tempfile.TemporaryDirectory() as scratch:
        if written is None:
            example, *arguments = (word.format(folder=scratch) for word in picture.EXAMPLE)
            command = ["cargo", "run", "--release", "--example", example, "--", *arguments]
            subprocess.run(command, cwd=HERE.parents[1], check=True)
        figure = picture.draw(written or Path(scratch))
    full = io.BytesIO()
    figure.savefig(full, format="png", dpi=110, bbox_inches="tight")
    target = HERE.parent / "src" / f"{name}.png"
    Image.open(full).convert("RGB").save(target, optimize=True)
    print(target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--from", dest="written", type=Path, metavar="FOLDER", help="draw without running the example")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"there is no picture {min(unknown)}; choose from {', '.join(NAMES)}")
    for name in options.names or NAMES:
        make(name, options.written)


if __name__ == "__main__":
    main()
