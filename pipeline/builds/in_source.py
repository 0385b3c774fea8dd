"""Autotools and BUILD scripts. Both write into the source, so each build gets a fresh copy."""

import json
import os
import re
import shlex
import shutil
import time
from pathlib import Path

from pipeline import sources
from pipeline.builds import cmake, configure_line, layout, plugins, toolchain
from pipeline.builds.job import BuildJob, Compiled
from pipeline.model.errors import InputError, suggest
from pipeline.system import files

# The flags are checked in the commands that make prints.
_VERBOSE = {"V": "1", "VERBOSE": "1"}
# The variables of BUILD/FINISH.sh, and what later trees add to each from the environment.
_EXTRAS = {"cflags": "EXTRA_CFLAGS", "cxxflags": "EXTRA_CXXFLAGS", "configure": "EXTRA_CONFIGS"}


def autotools(job: BuildJob) -> Compiled:
    top, profile = _fresh_copy(job), job.profile
    if profile.cmake:
        job.warn(f"This is an autotools tree, so [cmake] had no effect: {' '.join(profile.cmake)}")
    if not (top / "configure").exists():
        own = (top / "BUILD/autorun.sh").exists()
        job.run("Preparing", ["sh", "BUILD/autorun.sh"] if own else ["autoreconf", "-fi"], top)
    present, words = (
        plugins.in_tree(top),
        set(re.findall(r"\w+", files.read_log(top / "configure"))),
    )
    ours = [
        f"--{'with' if how == 'static' else 'without'}-plugin-{plugins.in_configure(name, words)}"
        for name, how in profile.plugins.items()
        if name in present and how != "dynamic"
    ]
    if profile.debug:
        ours.append("--with-debug")
    launcher = toolchain.launcher()
    variables = {
        name: shlex.join([*launcher, *command]) for name, command in _compilers(job).items()
    }
    variables |= _flag_variables(job)
    if not profile.debug and not any(o.startswith("--with-debug") for o in profile.configure_line):
        variables["CPPFLAGS"] = f"-DNDEBUG {profile.env.get('CPPFLAGS', '')}".strip()
    assignments = (f"{name}={value}" for name, value in variables.items())
    command = ["sh", "./configure", *ours, *profile.configure_line, *assignments]
    unknown = re.search(r"unrecognized options: (.*)", job.run("Configuring", command, top))
    keys = unknown[1].split(", ") if unknown else []
    unrecognised = (option for option in profile.configure_line if option.partition("=")[0] in keys)
    if idle := [option for option in unrecognised if not _is_read(option, words, present)]:
        job.warn(f"These options had no effect on this tree: {' '.join(idle)}")
    return _collect(job, top, job.run("Compiling", ["make", f"-j{job.jobs}", "V=1"], top, _VERBOSE))


def _is_read(option: str, words: set[str], present: set[str]) -> bool:
    """configure reads some options that it never declares, such as those of each plugin."""
    name = option[2:].partition("=")[0].replace("-", "_")
    variable = re.sub(r"^disable_", "enable_", re.sub(r"^without_", "with_", name))
    chosen = configure_line.plugin_choices(option)
    # Where it spells out no plugin's variable, it may compose their names.
    composed = not any(re.fullmatch(r"with_plugin_\w+", word) for word in words)
    return variable in words or (composed and not present.isdisjoint(chosen))


def build_script(job: BuildJob) -> Compiled:
    top, profile = _fresh_copy(job), job.profile
    name, *arguments = profile.build_script
    script = top / name
    if not script.is_file():
        known = (f"BUILD/{path.name}" for path in top.glob("BUILD/compile*"))
        raise InputError(f"{job.tree.label} has no script {name}.", suggest(name, known))
    if profile.cmake:
        job.warn(f"{name} runs CMake itself, so [cmake] had no effect: {' '.join(profile.cmake)}")
    command = [f"./{name}"] if script.read_bytes().startswith(b"#!") else ["sh", name]
    script.chmod(0o755)
    compilers = _compilers(job)
    if not _takes_flags(job, script):
        compilers["CC"] += profile.all_cflags
        compilers["CXX"] += profile.all_cxxflags
    env = {
        **_VERBOSE,
        **_flag_variables(job),
        **{name: " ".join(words) for name, words in compilers.items()},
        "MAKEFLAGS": f"-j{job.jobs}",
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
        "CMAKE_C_COMPILER_LAUNCHER": "".join(toolchain.launcher()),
        "CMAKE_CXX_COMPILER_LAUNCHER": "".join(toolchain.launcher()),
        # BUILD/FINISH.sh puts these after the script's own.
        "EXTRA_CFLAGS": shlex.join(profile.all_cflags),
        "EXTRA_CXXFLAGS": shlex.join(profile.all_cxxflags),
        "EXTRA_CONFIGS": shlex.join(profile.configure_line),
    }
    setup = script.with_name("SETUP.sh")
    can_stop_early = setup.is_file() and b"--just-configure" in setup.read_bytes()
    if not (can_stop_early and b"SETUP.sh" in script.read_bytes()):
        return _collect(job, top, job.run(f"Running {name} on", [*command, *arguments], top, env))
    # Left to itself the script builds every client and test, and then needs git for `make tags`.
    env["CMAKE_GENERATOR"] = "Ninja"
    output = job.run("Configuring", [*command, *arguments, "--just-configure"], top, env)
    if (top / "build.ninja").exists():
        return cmake.run_ninja(job, top, top, {})
    if not (top / "Makefile").exists():
        raise job.explain("Configuring", output)
    return _collect(job, top, job.run("Compiling", ["make", f"-j{job.jobs}", "V=1"], top, _VERBOSE))


def _takes_flags(job: BuildJob, script: Path) -> bool:
    """Whether the script reads the profile's flags, once an old FINISH.sh has been made to."""
    finish, text = script.with_name("FINISH.sh"), files.read_log(script)
    if finish.name in text and finish.is_file():
        rules = os.fsdecode(finish.read_bytes())
        for variable, extra in _EXTRAS.items():
            if extra not in rules:
                rules = re.sub(rf'(?m)^\s*{variable}=".*(?="$)', rf"\g<0> ${extra}", rules, count=1)
        finish.write_bytes(os.fsencode(rules))
        text += rules
    if job.profile.configure_line and "EXTRA_CONFIGS" not in text:
        options = shlex.join(job.profile.configure_line)
        job.warn(f"{script.name} does not read EXTRA_CONFIGS, so these had no effect: {options}")
    return bool(re.search(r"\$\{?(EXTRA_)?CFLAGS", text))


def _compilers(job: BuildJob) -> dict[str, list[str]]:
    """An old tree's dialect goes with the compiler, which every script and configure obeys."""
    return {
        "CC": [job.profile.cc, *toolchain.dialect(job.traits, "C")],
        "CXX": [job.profile.cxx, *toolchain.dialect(job.traits, "CXX")],
    }


def _flag_variables(job: BuildJob) -> dict[str, str]:
    """An empty CFLAGS would switch off configure's own default."""
    flags = {
        "CFLAGS": job.profile.all_cflags,
        "CXXFLAGS": job.profile.all_cxxflags,
        "LDFLAGS": list(job.profile.ldflags),
    }
    return {name: shlex.join(words) for name, words in flags.items() if words}


def _fresh_copy(job: BuildJob) -> Path:
    top = job.workspace / "in-source"
    shutil.rmtree(top, ignore_errors=True)
    job.progress.status(f"Checking out {job.tree.label}")
    sources.checkout(job.tree, top)
    # In checkout order, a shipped configure can look older than its sources; make would redo it.
    now = time.time()
    for name in sources.paths_in(job.tree.id):
        os.utime(top / name, (now, now), follow_symlinks=False)
    toolchain.check(job.profile, job.workspace)
    return top


def _collect(job: BuildJob, top: Path, output: str) -> Compiled:
    server = next(filter(None, (layout.find_program(top, name) for name in layout.SERVERS)), None)
    if not server:
        raise job.explain("Making mariadbd or mysqld", output)
    for database in (*top.glob("compile_commands.json"), *top.glob("*/compile_commands.json")):
        output += "".join(f"\n{e.get('command', '')}" for e in json.loads(files.read_log(database)))
    return Compiled(top, top, server, output.replace("\\\n", " "))
