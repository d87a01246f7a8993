"""More lemmas of regret and concentration proofs, typed as a user would type them.

    python -m verification.lemmas_as_typed [NAME...]

Each is true for c = 1 and false for c = 0.999. `HIDDEN` are false, with counterexamples that are
hard to find. Exit status 1 if a true statement is refuted, a false one holds, or one that is not
in `OUT_OF_REACH` is left open.
"""

import sys

from exact_ucrl.inequalities.proving.clock import processor_time
from tests.inequalities.lemmas.as_typed import HIDDEN, LEMMAS, OUT_OF_REACH, check


def run(lemmas: dict, hidden: dict, out_of_reach: set[str], names: list[str]) -> int:
    statements = [(name, lemma(1), "holds") for name, lemma in lemmas.items()]
    statements += [(name, lemma(0.999), "refuted") for name, lemma in lemmas.items()]
    statements += [(name, statement, "refuted") for name, statement in hidden.items()]
    failed = 0
    for name, statement, truth in statements:
        if name in names or not names:
            start = processor_time()
            finding = check(*statement)
            line = f"{name:24}{truth:9}{finding.status:10}{processor_time() - start:5.1f} s"
            is_open = finding.status == "unrefuted" and name in out_of_reach
            if finding.status != truth and not is_open:
                failed += 1
                line += " FAILED"
            print(line, finding.note, flush=True)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(run(LEMMAS, HIDDEN, OUT_OF_REACH, sys.argv[1:]))
