"""Keeps the released names importable from where they stood. This is the one table of them."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

# For a released module: the other modules that now hold its names, and each `old=new` name.
MOVED = {
    "analysis.bisection": "Outcome=SearchResult",
    "analysis.luck": "analysis.first_rule check=lucky_rounds",
    "builds.building": "builds.builder builds.workspaces",
    "builds.job": "Job=BuildJob",
    "experiment.bundled": "experiment.bundle_inputs",
    "experiment.loading": "experiment.loader",
    "experiment.packing": "experiment.packer remote.host_files",
    "experiment.plan": "experiment.cells",
    "experiment.recipes": "experiment.variants Recipe=Variant recipes_of=to_build",
    "experiment.schema": "model.experiment model.values NamedVariant=VariantEntry",
    "formats.perl_settings": "Setting=Assignment Settings=PerlFile",
    "formats.readings": "Server=ServerInfo",
    "formats.sql_bench_output": "Report=SqlBenchReport Skipped=SkippedTest",
    "measure.data": "Copy=WorkingCopy",
    "measure.hangs": "Vigil=HangDetector",
    "measure.pacing": "measure.schedules",
    "measure.plans": "measure.query_plans",
    "measure.profiling": "measure.perf_round",
    "measure.rig": "measure.conditions Contender=ReadyVariant Job=CellWork Rig=Conditions",
    "measure.rounds": "system.suspension watch_suspension=watch",
    "measure.side": "measure.launch",
    "measure.window": "Reading=Measurement",
    "model.explanation": "Profile=CpuProfile",
    "remote.agent": "hosts.agent",
    "remote.connection": "hosts.ssh",
    "remote.depot": "remote.host_files hosts.installed",
    "remote.dispatching": "remote.dispatch Request=JobRequest",
    "remote.ending": "remote.job_results",
    "remote.hosts": "hosts.routes",
    "remote.install": "hosts.install",
    "remote.link": "hosts.link",
    "remote.luggage": "remote.uploads Luggage=Upload",
    "remote.merging": "remote.split_runs ledgers=states",
    "remote.register": "remote.registry Part=JobPart",
    "remote.replicas": "remote.source_copies",
    "remote.repositories": "Replica=SourceCopy",
    "remote.submitting": "remote.submissions Order=Submission on_hosts=jobs_on",
    "remote.tidying": "remote.cleanup",
    "remote.transfer": "hosts.trees",
    "remote.visiting": "remote.job_client visit=on_hosts hear=update_part Ending=PartResult "
    "Errand=JobClient",
    "reports.bisection": "Finding=Conclusion Step=BisectionStep",
    "reports.html_page.labels": "reports.html_page.canvas",
    "reports.matrix": "Entry=GridEntry",
    "reports.repeating": "reports.repeat_commands",
    "reports.wording": "reports.phrases",
    "results.folder": "Clerk=RunNamer clerk=namer",
    "results.journals": "news=new_lines",
    "results.ledger": "results.run_state Ledger=RunState",
    "results.logbook": "results.series_log Entry=PairEntry Logbook=SeriesLog",
    "results.redaction": "formats.redaction",
    "servers.rendering": "servers.renderer",
    "sources.fetching": "sources.fetcher",
    "sources.sharing": "sources.pins",
    "suites.scenario.lua": "lanes=part_names",
    "suites.scenario.model": "system.files Crew=ClientGroup decoded=decode",
    "suites.sql_bench.copies": "Copy=SqlBenchCopy",
    "suites.sql_bench.meter": "Meter=SqlBenchClient",
    "suites.sysbench.meter": "Meter=SysbenchClient",
    "suites.sysbench.workload": "suites.sysbench.failures",
    "system.noise": "Reading=SettingValue Setting=MachineSetting",
    "system.queue": "remote.jobs machine_turn=reserve_machine one_turn=reserve_throughout",
    "system.sealed": "system.bundle_file is_sealed=is_bundle seal=write unseal=extract",
    "system.tuning": "system.tuner KNOBS=TUNABLES",
    "system.values": "model.values",
    "tasks.building": "tasks.fetch tasks.build tasks.start tasks.stop",
    "tasks.carrying": "tasks.common.submission carry=submit",
    "tasks.completing": "tasks.common.completion",
    "tasks.delivering": "tasks.common.job_output",
    "tasks.explained": "tasks.common.explain_output Explained=ExplainOutput",
    "tasks.explaining": "tasks.explain Explain=ExplainFlags",
    "tasks.flags": "tasks.common.flags model.flags model.experiment tasks.fetch tasks.build "
    "tasks.start tasks.stop tasks.show tasks.resume tasks.compare tasks.doctor tasks.runs "
    "tasks.clean Json=JsonFlags Queued=QueueFlags Hosted=HostFlags Report=OutputFlags "
    "Tree=TreeSettings Build=BuildSettings Variant=ServerSettings Variants=VariantSettings "
    "Work=WorkSettings Method=MethodSettings Fetch=FetchFlags Compile=BuildFlags "
    "Start=StartFlags Stop=StopFlags Bench=BenchFlags Show=ShowFlags Resume=ResumeFlags "
    "Compare=CompareFlags Doctor=DoctorFlags Runs=RunsFlags Clean=CleanFlags",
    "tasks.helping": "tasks.common.help_text",
    "tasks.hosts": "tasks.jobs tasks.logs tasks.cancel tasks.pull Jobs=JobsFlags OneJob=JobFlags "
    "Logs=LogsFlags",
    "tasks.housekeeping": "tasks.doctor tasks.clean",
    "tasks.importing": "tasks.import_ tasks.convert Import=ImportFlags Convert=ConvertFlags",
    "tasks.measuring": "tasks.bench tasks.resume tasks.show tasks.compare tasks.runs",
    "tasks.output": "tasks.common.output",
    "tasks.reporting": "tasks.report Write=ReportFlags",
    "tasks.task": "tasks.common.task",
    "tasks.terminal": "tasks.common.terminal",
    "tasks.traced": "tasks.common.series_output Traced=SeriesOutput",
    "tasks.usage": "tasks.common.command_line check=parse",
    "tasks.tracing": "tasks.bisect tasks.history Tracing=SeriesFlags Bisect=BisectFlags "
    "History=HistoryFlags",
    "workflows.arranging": "workflows.importer.arrangement Entry=FileResult",
    "workflows.bench": "runner.bench",
    "workflows.bisect": "workflows.commits.bisect",
    "workflows.bundles": "system.bundle_file",
    "workflows.catalogue": "workflows.run_list",
    "workflows.conductor": "runner.runner Conductor=Runner",
    "workflows.contenders": "runner.installations runner.variants",
    "workflows.converting": "workflows.importer.converter",
    "workflows.explain": "Choice=CellChoice",
    "workflows.gathering": "workflows.importer.user_files",
    "workflows.history": "workflows.commits.history Choice=CommitChoice",
    "workflows.importing": "workflows.importer.imported_runs take_in=import_results",
    "workflows.inputs": "runner.inputs",
    "workflows.inquiry": "workflows.explain.measurements Effort=PerfRounds inquire=measure",
    "workflows.lineage": "workflows.explain.commit_list",
    "workflows.making": "runner.builder",
    "workflows.pairs": "workflows.commits.pairs Reading=PairResult",
    "workflows.preview": "runner.preview",
    "workflows.serving": "workflows.standalone",
    "workflows.session": "runner.session runner.manifest",
    "workflows.tracing": "workflows.commits.series Tracing=CommitSeries trace=series_of",
    "workflows.training": "runner.pgo Training=PgoTraining",
    "workflows.translating": "workflows.importer.translator Work=ConvertedTest",
}


class AliasLoader(SourceFileLoader):
    """Loads a module of the table, or an empty one if its file is gone, with its old names."""

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, _: object = None) -> Any:
        if not name.startswith("pipeline.") or name.removeprefix("pipeline.") not in MOVED:
            return None
        spec = PathFinder.find_spec(name, path) or ModuleSpec(name, None)
        spec.loader = cls(name, spec.origin or "")
        return spec

    def exec_module(self, module: ModuleType) -> None:
        words = MOVED[self.name.removeprefix("pipeline.")].split()
        renamed = dict(word.split("=") for word in words if "=" in word)

        def moved(name: str) -> Any:
            homes = (import_module(f"pipeline.{word}") for word in words if "=" not in word)
            for home in () if name.startswith("__") else (module, *homes):
                if renamed.get(name, name) in vars(home):
                    return vars(home)[renamed.get(name, name)]
            raise AttributeError(f"module '{self.name}' has no attribute '{name}'")

        if self.path:
            super().exec_module(module)
        vars(module)["__getattr__"] = moved


def install() -> None:
    sys.meta_path.insert(0, AliasLoader)
