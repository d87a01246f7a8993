"""Lemmas that regret proofs use, each with its sharp constant.

    python -m verification.lemmas [NAME...]

Each must not be refuted as it stands, and must be refuted with its constant 0.1% past the sharp
one. Exit status 1 if one of those fails, or if fewer than four in five are proved within 10 s.
"""

import sys

from exact_ucrl.inequalities.proving.clock import processor_time
from tests.inequalities.lemmas.sharp import LEMMAS


def main(names: list[str]) -> int:
    lemmas = [lemma for lemma in LEMMAS if lemma.name in names or not names]
    proved = wrong = 0
    for lemma in lemmas:
        results = []
        for broken in (False, True):
            start = processor_time()
            results.append((lemma.check(broken).status, processor_time() - start))
        (status, seconds), (past, past_seconds) = results
        proved += status == "holds" and seconds <= 10
        wrong += status == "refuted" or past != "refuted"
        print(
            f"{lemma.name:22}{status:10}{seconds:5.1f} s   past it: {past:10}{past_seconds:5.1f} s"
        )
    print(f"{proved} of {len(lemmas)} proved within 10 s; {wrong} wrong or not refuted")
    return 1 if wrong or 5 * proved < 4 * len(lemmas) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
