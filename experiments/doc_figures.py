"""Make small copies, for docs/figures, of the figures that docs/papers.md shows."""

import argparse
import re
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).parents[1] / "docs"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("results", type=Path)
results = parser.parse_args().results
shown = re.findall(r"\(figures/([\w-]+\.png)\)", (DOCS / "papers.md").read_text("utf-8"))
for path in results.glob("*/*.png"):
    if path.name in shown:
        Image.open(path).convert("RGB").reduce(3).quantize(64).save(DOCS / "figures" / path.name)
