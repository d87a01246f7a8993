"""Try to make the prover prove something false.

    python -m verification.prover_soundness [--statements 300] [--first 0] [--lemmas] [--lengths]

A random formula is evaluated on a grid by numpy. It is then claimed to be at least a little more
than its least value there, which is false, and at least a little less, which is mostly true. The
search and the prover's own samples are switched off, and counterexamples are ignored, so that
every method and rule gets its turn on the false claim. With --lemmas the false claims are those
just past the sharp constant of a known lemma. With --lengths they are about vectors of any length.
Exit status 1 if one is proved.
"""

import argparse
import sys

from exact_ucrl.inequalities.lemma import Lemma
from tests.inequalities.lemmas import as_typed, every_size
from tests.inequalities.lemmas.false import proved, proved_for_every_length, trial, trial_of_lengths


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--statements", type=int, default=300)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--lemmas", action="store_true")
    parser.add_argument("--lengths", action="store_true")
    given = parser.parse_args()
    if given.lemmas:
        lemmas = every_size.ANY_LENGTH | every_size.UNSEEN if given.lengths else as_typed.LEMMAS
        prove, seconds = (proved_for_every_length, 2) if given.lengths else (proved, 0.2)
        wrongly = [name for name, lemma in lemmas.items() if prove(Lemma(*lemma(0.999)), seconds)]
        print(f"of {len(lemmas)} false statements {len(wrongly)} were proved", *wrongly)
        return 1 if wrongly else 0
    results = list(
        filter(
            None,
            map(
                trial_of_lengths if given.lengths else trial,
                range(given.first, given.first + given.statements),
            ),
        )
    )
    for text, false, _ in results:
        if false:
            print(f"PROVED THOUGH FALSE: {text}")
    wrong, right = (sum(result[i] for result in results) for i in (1, 2))
    print(
        f"of {len(results)} false statements {wrong} were proved; of as many likely ones, {right}"
    )
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
