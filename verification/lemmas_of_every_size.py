"""Lemmas about vectors and sums of any length, and about all small models.

    python -m verification.lemmas_of_every_size [NAME...]

Each is true for c = 1 and false for c = 0.999. Exit status 1 if a true one is refuted, a false one
holds, or one that is not in `OUT_OF_REACH` is left open.
"""

import sys

from tests.inequalities.lemmas.every_size import HIDDEN, LEMMAS, OUT_OF_REACH
from verification.lemmas_as_typed import run

if __name__ == "__main__":
    sys.exit(run(LEMMAS, HIDDEN, OUT_OF_REACH, sys.argv[1:]))
