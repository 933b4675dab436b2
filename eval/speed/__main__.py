"""python -m eval.speed DATA, where DATA holds conll2003/ and fewnerd-16k/."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import torch
import typer

from eval.scripts import run_script
from eval.speed.adapters import adapters
from eval.speed.budget import budget
from eval.speed.decoding import latency, packing
from eval.speed.floor import floor
from eval.speed.learning import learning
from eval.speed.peers import throughput
from eval.speed.report import Section
from eval.speed.scaling import scaling
from eval.speed.setting import Setting
from eval.speed.tasks import quick_tasks, tasks
from gencner.evaluation.spec import Product
from gencner.generator.engines import check_engine_name
from gencner.system import hardware

SECTIONS: dict[str, Callable[[Setting], Section]] = {
    "starter": partial(throughput, store_name="starter"),
    "scaling": scaling,
    "floor": floor,
    "conll": partial(throughput, store_name="conll"),
    "packing": packing,
    "budget": budget,
    "latency": latency,
    "tasks": tasks,
    "quick": quick_tasks,
    "learning": learning,
    "adapters": adapters,
}


def main(
    data: Path,
    only: Annotated[str | None, typer.Option(help=f"Some of: {', '.join(SECTIONS)}.")] = None,
    output: Annotated[Path, typer.Option(help="Gets a Markdown file for each section.")] = Path(
        "eval/results/speed"
    ),
    work: Annotated[Path, typer.Option(help="Keeps the stores that are learned.")] = Path(".bench"),
    engine: str = "auto",
    preset: Annotated[str | None, typer.Option(help="For the stores that are learned.")] = None,
    base_model: Annotated[str | None, typer.Option(help="Likewise.")] = None,
    encoder: Annotated[str | None, typer.Option(help="Likewise.")] = None,
    bert: str = "dslim/bert-base-NER",
    train_sentences: Annotated[int, typer.Option(min=1, help="For the CoNLL store.")] = 3200,
    task_sentences: Annotated[int, typer.Option(min=1, help="For each fewnerd-16k task.")] = 500,
    sentences: Annotated[int, typer.Option(min=1, help="For throughput.")] = 1000,
    generated: Annotated[int, typer.Option(min=1, help="Sentences where `generate` is timed.")] = 200,
    alone: Annotated[int, typer.Option(min=1, help="Sentences for latency.")] = 200,
    repeats: Annotated[int, typer.Option(min=1)] = 3,
) -> None:
    """Measure speed, with F1 beside it. Run nothing else meanwhile."""
    check_engine_name(engine)
    models = Product(kind="gencner", preset=preset, base_model=base_model, encoder=encoder)
    sizes = (train_sentences, task_sentences, sentences, generated, alone, repeats)
    setting = Setting(data, work, output, engine, models, bert, *sizes)
    names = only.split(",") if only else [n for n in SECTIONS if n != "starter" or setting.has_default_models]
    if unknown := set(names) - SECTIONS.keys():
        raise typer.BadParameter(f"There is no section {min(unknown)!r}. Use some of: {', '.join(SECTIONS)}.")
    output.mkdir(parents=True, exist_ok=True)
    for name in names:
        markdown = f"{SECTIONS[name](setting).markdown()}\n\n{_conditions(setting)}\n"
        setting.stop_engine()
        (output / f"{name}.md").write_text(markdown, encoding="utf-8")
        print(markdown, flush=True)


def _conditions(setting: Setting) -> str:
    chosen = setting.models.model_dump(include={"preset", "base_model", "encoder"}, exclude_none=True)
    options = chosen | {
        key: getattr(setting, key) for key in ("repeats", "train_sentences", "task_sentences")
    }
    flags = ", ".join(f"--{key.replace('_', '-')} {value}" for key, value in options.items())
    return f"{hardware.description()}, torch {torch.__version__}, engine {setting.engine}, {flags}."


if __name__ == "__main__":
    run_script(main)
