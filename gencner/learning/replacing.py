"""What a task keeps of its terms and patterns when it is learned anew, and telling the user so."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from gencner.learning.steps import Plan
from gencner.store import hub
from gencner.store.manifest import Task
from gencner.store.store import MANIFEST, Store


def earlier_task(adapters: str | Path, name: str) -> Task | None:
    """Makes no store, since the command may yet be refused."""
    hub.require_folder(adapters)
    if not (Path(adapters).expanduser() / MANIFEST).is_file():
        return None
    return next((task for task in Store.open(adapters).manifest.tasks if task.name == name), None)


def with_earlier_rules(plan: Plan, earlier: Task, adapters: str | Path, wanted: Collection[str]) -> Plan:
    """Each kind is kept, unless the plan has new ones of that kind or the `wanted` labels leave it out."""
    if not (rules := earlier.rules):
        return plan
    notes = []

    def kept(kind: str, labels: Iterable[str]) -> list[str]:
        chosen = [label for label in labels if not wanted or label in wanted]
        if chosen:
            notes.append(f"The task keeps its {kind} for {', '.join(chosen)}.")
        if dropped := [label for label in labels if label not in chosen]:
            notes.append(f"The task loses its {kind} for {', '.join(dropped)}, which --labels leaves out.")
        return chosen

    terms, patterns = plan.terms, plan.patterns
    if rules.terms and terms:
        notes.append("The new terms replace all of the task's earlier terms.")
    elif rules.terms:
        stored = Store.open(adapters).terms_in(rules.terms)
        terms = {label: tuple(stored[label]) for label in kept("terms", stored)}
    if rules.patterns and patterns:
        notes.append(f"The new patterns replace the task's earlier ones, for {', '.join(rules.patterns)}.")
    elif rules.patterns:
        patterns = {label: rules.patterns[label] for label in kept("patterns", rules.patterns)}
    recognisers = tuple(kept("built-in recognisers", rules.recognisers))
    return replace(
        plan, terms=terms, patterns=patterns, recognisers=recognisers, warnings=(*plan.warnings, *notes)
    )


def noting_lost_model(plan: Plan, earlier: Task) -> Plan:
    if not earlier.filter or plan.names or plan.data.labels:
        return plan
    note = (
        f"The task loses its model for {', '.join(earlier.filter.labels)}, as the command gives no text or "
        "names to learn one from. `gencner rollback` brings it back."
    )
    return replace(plan, warnings=(*plan.warnings, note))
