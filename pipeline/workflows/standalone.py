"""A private server that stays up, for work by hand."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from pipeline import servers
from pipeline.builds import cache as builds
from pipeline.experiment import loader
from pipeline.experiment.plan import expand, with_servers
from pipeline.model.errors import InputError, suggest
from pipeline.model.progress import Progress
from pipeline.runner.installations import resolve
from pipeline.system.queue import reserve_machine


def start(flags: Mapping[str, Any], progress: Progress, *, skip_queue: bool) -> dict[str, Any]:
    plan = with_servers(expand(loader.load(flags), unpatched=False))
    if (count := len(plan.variants)) > 1:
        raise InputError(f"These flags name {count} servers.", "Start one at a time.")
    for note in plan.notes:
        progress.note(note)
    with reserve_machine("the start of a server", progress, skip=skip_queue):
        (chosen,) = resolve(plan.variants, plan.experiment.jobs, progress)
        # `clean` spares the builds, and the releases among them, while one of them is up.
        cached = chosen.installation.binary.is_relative_to(builds.root().resolve())
        left = servers.leave_up(
            chosen.installation,
            chosen.config,
            name=chosen.name,
            tcp=plan.experiment.tcp,
            tls=chosen.tls,
            facts={"build": chosen.installation.basedir.name if cached else None},
        )
    for caveat in (*chosen.config.warnings, *left.warnings):
        progress.warn(caveat.message)
    return {
        "id": left.id,
        "pid": left.pid,
        "version": chosen.installation.version,
        "folder": left.folder,
        "connect": left.connect_command,
        **asdict(left.address),
    }


def stop(ids: Sequence[str]) -> list[str]:
    up = {left.id: left for left in servers.left_up()}
    for name in ids:
        if name not in up:
            raise InputError(f"`start` left no server '{name}' up.", suggest(name, up))
    chosen = list(dict.fromkeys(ids or up))
    for name in chosen:
        up[name].stop()
    return chosen
