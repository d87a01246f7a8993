"""The order of the checks, and what they have found so far."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from exact_ucrl.auditing.agents import (
    acting,
    best_action,
    invariance,
    likeness,
    models,
    trials,
    visits,
)
from exact_ucrl.auditing.agents.bonus import read_bonus
from exact_ucrl.auditing.agents.models import Model
from exact_ucrl.auditing.agents.optimism import Optimism
from exact_ucrl.auditing.agents.peers import PeerCheck
from exact_ucrl.auditing.agents.runs import USUAL_DELTA, Runner, Trace, Trouble
from exact_ucrl.auditing.agents.witness import Finding, troubled
from exact_ucrl.auditing.results import Bonus
from exact_ucrl.core.errors import InputError

CLAIMS = {"termination": "episodes that end early", "staged": "models that differ by step"}
REPEATED_STEPS = 20_000  # of a witness, in a new process
USUAL_STEPS = 100_000  # of a whole audit, for the progress bar


class Checks:
    """`judged` are the checks that apply to this agent, and `runs` counts the runs of each."""

    def __init__(
        self,
        runner: Runner,
        skip: Sequence[str],
        also: Sequence[str],
        given: Sequence[Model],
        progress: Callable[[float], None],
    ) -> None:
        self.runner, self._skip, self._also, self._given = runner, skip, also, given
        self._progress, runner.watch = progress, self._watch
        self._optimism, self._peers = Optimism(runner), PeerCheck(runner)
        self.judged: list[str] = []
        self.runs: Counter[str] = Counter()
        self.notes: list[str] = []
        self.bonus: tuple[Bonus, ...] = ()
        self._found: dict[str, Finding | None] = {}
        self._check = "likeness"  # that the runs are counted under
        self._lapses: list[tuple[Trace, int]] = []

    @property
    def findings(self) -> list[Finding]:
        """A wrong backup goes before the fall below q* that it causes."""
        found = self._found | {"optimism": self._optimism.finding}
        order = ("trouble", "likeness", "backup", "optimism", "acting", "learning")
        return [finding for check in order if (finding := found.get(check))]

    @property
    def faults(self) -> list[Finding]:
        """The findings, but for a harmless difference from a built-in agent."""
        return [finding for finding in self.findings if finding.failure.verdict != "valid"]

    def run(self, reference: likeness.BuiltIn | None, allowed: float) -> None:
        try:
            if reference:
                self._found["likeness"] = likeness.compare(self.runner, reference, allowed)
            if not reference or self._found["likeness"] or self._also or self._given:
                self._judge_validity()
            if found := self._found.get("acting"):
                trace, _ = self._lapses[0]
                self._found["acting"] = acting.with_its_cause(self.runner, trace, found)
        except Trouble as trouble:
            self._found["trouble"] = troubled(self.runner, trouble)

    def _watch(self, trace: Trace, new_steps: int) -> None:
        runner, is_new = self.runner, new_steps == len(trace.steps)
        self._progress(new_steps / (USUAL_STEPS * runner.effort))
        self.runs[self._check] += is_new
        has_choices = runner.shows == "q" and trace.trial.model.actions > 1
        if has_choices and trace.has_rows and "acting" not in self._skip:
            self.runs["acting"] += is_new
            if (step := acting.first_lapse(runner, trace)) is not None:
                self._lapses = sorted([*self._lapses, (trace, step)], key=lambda lapse: lapse[1])
                self._found["acting"] = acting.finding(runner, *self._lapses[0], len(self._lapses))

    def _judge_validity(self) -> None:
        runner, optimism = self.runner, self._optimism
        self._check = "learning"
        runner.run(runner.trial(models.river() if runner.endless else models.path(), 20, length=1))
        shown = runner.shows_gain if runner.endless else bool(runner.shows)
        sampled = shown and self._is_sampled()
        applies = {
            "optimism": shown,
            "backup": shown and not (sampled or runner.endless),
            "acting": runner.shows == "q",
            "learning": True,
        }
        self.judged = [check for check in applies if applies[check] and check not in self._skip]
        if not self.judged:
            raise InputError("the checks that are left need a q, and the agent shows none")
        if not shown:
            missing = "no gain" if runner.endless else "neither q nor values"
            self.notes.append(f"It shows {missing}, so it was judged by its actions alone.")

        self._run("optimism", lambda: optimism.try_each(trials.opening_trials(runner, self._given)))
        at_once = optimism.witness and len(optimism.witness.steps) == 1
        if not (at_once or runner.endless):
            self._run("backup", self._judge_backup)
            self._run("optimism", self._judge_optimism)
        if optimism.witness:
            self._explain(optimism.witness, sampled)
        if "optimism" not in self.judged:  # for a crash, or a wrong action
            self._check = self.judged[-1]
            if runner.shows == "q" and not runner.endless:
                runner.run(runner.trial(models.crossroads(cash=1), 2000), whole=False)
            for trial in trials.given_trials(runner, self._given):
                runner.run(trial, whole=False)
        if not any(finding.proved for finding in self.findings):
            self._run("learning", self._judge_visits)

    def _run(self, check: str, judge: Callable[[], None]) -> None:
        """A loop with too few episodes of its own leaves this check open, and the others go on."""
        if check in self.judged:
            self._check = check
            try:
                judge()
            except Trouble as trouble:
                if trouble.check != "ended":
                    raise
                self._found["trouble"] = troubled(self.runner, trouble)

    def _is_sampled(self) -> bool:
        """Does q depend on the seed, with the same steps seen? Then it has no one right value."""
        runner = self.runner
        trial = runner.scripted(models.fork(2, 0), 0.5, 30, noise=0)
        one, other = (runner.run(replace(trial, seed=seed), whole=False) for seed in (1, 2))
        return not _same(one, other, acting.TIES * runner.error * trial.model.horizon)

    def _judge_backup(self) -> None:
        for found in self._peers.findings():
            self._found["backup"] = found
        if "backup" in self._found:
            return
        runner, read = self.runner, self._peers.rounds_to_read
        self._found["backup"] = invariance.find(runner, read.get("fed-actions", read["wide-rows"]))
        if runner.own_actions_only and runner.shows == "q" and not self._found["backup"]:
            self._found["backup"] = best_action.find(runner, read["one-pair"])

    def _judge_optimism(self) -> None:
        runner, optimism = self.runner, self._optimism
        fair = runner.run(trials.fair_fork(runner, runner.deltas[0]), whole=False)
        self.bonus = read_bonus(fair)
        optimism.examine(fair)
        # The q of one pair took this long to leave its clip, which says how large the bonus is.
        episodes = max(32 * self._peers.rounds_to_read.get("one-pair", 0), 2000)
        if (found := self._found.get("backup")) and found.failure.check == "backup":
            optimism.try_each(trials.backup_trials(runner, min(episodes, 40_000), found.shrinks))
            return
        optimism.try_each([runner.trial(models.crossroads(cash=1), min(episodes, 5000))])
        optimism.try_each(runner.trial(models.ALSO[claim](), 6000) for claim in self._also)
        if not optimism.refuted:
            *usual, least = runner.deltas
            optimism.try_each(trials.coin_trials(runner, least))
            if optimism.refuted and usual:
                optimism.refute_again(trials.coin_trials(runner, *usual))
        if not self.faults:
            optimism.follow_the_bonus()

    def _judge_visits(self) -> None:
        """They stand in for what q has not shown: that the agent explores, and that it learns."""
        runner = self.runner
        optimistic = "optimism" in self.judged and not (runner.endless or self._optimism.finding)
        traps = [] if optimistic else list(visits.usual_traps(runner))
        if "termination" in self._also:
            traps.append(visits.dead_end(runner))
        found = visits.leaves_traps(runner, traps)
        contests = [(models.ALSO[claim], CLAIMS[claim]) for claim in self._also]
        if not {"backup", "acting"} <= set(self.judged):
            contests += visits.ENDLESS_CONTESTS if runner.endless else visits.CONTESTS
        if not self.faults:
            for model, choice in contests:
                found = found or visits.prefers_the_better(runner, model(), choice)
            if not optimistic:
                found = found or visits.explores_deeply(runner)
            if not ("backup" in self.judged or runner.endless):
                found = found or visits.waits(runner)
        self._found["learning"] = found

    def _explain(self, witness: Trace, sampled: bool) -> None:
        """Say what the refutation of optimism rests on."""
        runner, found = self.runner, self._optimism.finding
        assert found
        runner.worker.stop()
        episodes = min(len(witness.steps), REPEATED_STEPS) // witness.trial.model.horizon + 1
        if not _same(runner.run(replace(witness.trial, length=episodes), whole=False), witness, 0):
            found = replace(found, failure=replace(found.failure, reproduced=False))
            self.notes.append(
                "A new process did not repeat that run, so its script may not either: the agent "
                "has randomness that is not seeded, or shares state with earlier agents."
            )
        if witness.trial.delta != runner.deltas[0] and witness.trial.model.coin:
            self.notes.append(
                f"It was refuted at δ = {witness.trial.delta:g}, and not at {USUAL_DELTA}. If it "
                "is written for one δ only, give that with --delta."
            )
        if sampled:
            reason = (
                "it is not optimistic, but its values are random draws, as in posterior sampling; "
                "if that is its design, judge it with --skip optimism"
            )
            found = Finding(replace(found.failure, verdict="undecided"), reason=reason)
        elif found.diagnosis and (cause := self._likely_cause(witness)):
            found = replace(found, diagnosis=f"{found.diagnosis} {cause}")
        self._optimism.finding = found

    def _likely_cause(self, witness: Trace) -> str | None:
        model = witness.trial.model
        if len(witness.steps) == 1:
            return "It does not start optimistic."
        if model.end is not None or model.staged:
            return f"Look at how it handles {CLAIMS['staged' if model.staged else 'termination']}."
        if "backup" in self._found and not self._found["backup"]:
            return "Its backup showed no fault, so look for a bonus too small or a clip too low."
        return None


def _same(one: Trace, other: Trace, error: float) -> bool:
    """Do two runs show the same values, as far as both go?"""
    steps = min(len(one.steps), len(other.steps))
    shown = [np.column_stack([run.q, run.first_values])[:steps] for run in (one, other)]
    return np.allclose(shown[0], shown[1], rtol=0, atol=error)
