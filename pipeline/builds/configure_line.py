"""An autotools configure line in CMake's terms.

The trees' own cmake/configure.pl is not used: MySQL 8 has none, and it cannot say which option
became which variable.
"""

import re

from pipeline.builds import plugins

_FIXED = {
    "--with-debug": {"CMAKE_BUILD_TYPE": "Debug"},
    "--with-debug=full": {"CMAKE_BUILD_TYPE": "Debug"},
    "--with-ssl": {"WITH_SSL": "yes"},
    "--enable-local-infile": {"ENABLED_LOCAL_INFILE": "ON"},
    "--disable-local-infile": {"ENABLED_LOCAL_INFILE": "OFF"},
    "--enable-profiling": {"ENABLED_PROFILING": "ON"},
    "--disable-profiling": {"ENABLED_PROFILING": "OFF"},
    "--disable-shared": {"DISABLE_SHARED": "ON"},
    "--with-aria-tmp-tables": {"USE_ARIA_FOR_TMP_TABLES": "ON"},
    "--without-aria-tmp-tables": {"USE_ARIA_FOR_TMP_TABLES": "OFF"},
    "--with-zlib-dir=bundled": {"WITH_ZLIB": "bundled"},
}
_RENAMED = {
    "--with-charset": "DEFAULT_CHARSET",
    "--with-collation": "DEFAULT_COLLATION",
    "--with-comment": "COMPILATION_COMMENT",
    "--with-max-indexes": "MAX_INDEXES",
}
_GROUPS = ("max", "max_no_ndb", "all", "none")


def plugin_choices(option: str) -> dict[str, str]:
    """The plugins that one option names, and how each is to be built."""
    if named := re.fullmatch(r"--with(out)?-plugin[-=]([\w-]+)(?:=(\w+))?", option):
        how = "no" if named[1] else (named[3] or "").lower()
        return {plugins.canonical(named[2]): how if how in ("no", "dynamic") else "static"}
    if option.startswith("--with-plugins="):
        names = map(plugins.canonical, option.partition("=")[2].split(","))
        return {name: "static" for name in names if name not in _GROUPS}
    return {}


def variables(option: str) -> dict[str, str]:
    """What one option sets besides single plugins. CMake reports those that nothing reads."""
    key, _, value = option.partition("=")
    if option in _FIXED:
        return _FIXED[option]
    if option.startswith("-D"):
        return {key[2:].partition(":")[0]: value}
    if key in _RENAMED:
        return {_RENAMED[key]: value}
    if key == "--with-plugins":
        names = map(plugins.canonical, value.split(","))
        return {f"WITH_{name.upper()}": "ON" for name in names if name in _GROUPS}
    if key == "--with-zlib-dir":
        return {"WITH_ZLIB": "system"}
    # Today's servers cannot be linked statically, which is all that these were used for.
    if plugin_choices(option) or (key.endswith("-ldflags") and "static" in value):
        return {}
    if parts := re.fullmatch(r"--(with|without|enable|disable)-([\w-]+)", key):
        verb = "WITH" if parts[1].startswith("with") else "ENABLE"
        default = "ON" if parts[1] in ("with", "enable") else "OFF"
        return {f"{verb}_{parts[2].upper().replace('-', '_')}": value or default}
    return {}
