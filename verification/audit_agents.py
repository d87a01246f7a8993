"""Put the built-in agents through the audit, as a user's own would be.

python -m verification.audit_agents [AGENT ...]

An agent that is found not to be optimistic is audited again on the other checks alone. The status
is 1 if one whose constants are those of a proof is found invalid.
"""

import argparse
import sys

import exact_ucrl as eu
from verification.zoo.__main__ import processor_seconds


def audited(name: str, seed: int, skip: list[str]) -> "eu.AuditReport":
    started = processor_seconds()
    report = eu.audit(name, target="agent", seed=seed, skip=skip, timeout=60, time_limit=None)
    label = f"{name}, without optimism" if skip else name
    print(f"{label}: {report.verdict} in {processor_seconds() - started:.1f} s; {report.reason}")
    for text in report.diagnoses or [failure.message for failure in report.failures]:
        print(f"    {text}")
    sys.stdout.flush()
    return report


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", metavar="AGENT", default=list(eu.agents.PRESETS))
    parser.add_argument("--seed", type=int, default=0)
    given, accused = parser.parse_args(), False
    for name in given.agents:
        report = audited(name, given.seed, [])
        accused |= report.verdict == "invalid" and eu.agents.PRESETS[name].proved
        if any(failure.check == "optimism" for failure in report.failures):
            audited(name, given.seed, ["optimism"])
    return int(accused)


if __name__ == "__main__":
    sys.exit(main())
