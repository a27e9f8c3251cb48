"""Write survey.csv: synthetic answers to "what matters most in a holiday?", 1 being the most."""

from pathlib import Path

import jax
import pandas as pd

import rimjax as rj

SURVEY = Path(__file__).with_name("survey.csv")
ITEMS = [
    "Low cost",
    "Short journey",
    "Sunshine",
    "Beach",
    "Pool",
    "Local food",
    "Old towns",
    "Museums",
    "Nightlife",
]
PRACTICAL, SEASIDE, CULTURE, NIGHTLIFE = (0, 1), (2, (3, 4)), (5, (6, 7)), 8

# Theta k belongs to the node between items k and k + 1. The small ones are the disagreements:
# practical matters against pleasures (0.3), and the seaside against culture (0.1).
MODEL = rj.RIM(
    rj.Tree.from_nested(((PRACTICAL, (SEASIDE, CULTURE)), NIGHTLIFE)),
    [1.5, 0.3, 1.6, 0.6, 0.1, 1.4, 0.5, 0.9],
)


def main(path: Path = SURVEY, rows: int = 1000) -> None:
    ranks = MODEL.sample(jax.random.key(0), rows) + 1
    # Alphabetical columns, as on a questionnaire, give nothing of the tree away.
    table = pd.DataFrame(ranks, columns=ITEMS).sort_index(axis="columns")
    table.to_csv(path, index=False, lineterminator="\n")


if __name__ == "__main__":
    main()
