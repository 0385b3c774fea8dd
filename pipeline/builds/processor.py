"""Whether this processor can run the code that some compiler flags ask for."""

import re
from collections.abc import Sequence

from pipeline.builds import toolchain
from pipeline.builds.profiles import Profile
from pipeline.model.errors import InputError

# The instructions that a compiler or a server uses once they are allowed. -march also names
# others, such as SGX, which virtual machines hide and no server runs.
_INSTRUCTIONS = re.compile(
    r"#define __(SSE\d(?:_\d|A)?|SSSE3|AVX\w*|APX_F|FMA4?|XOP|TBM|BMI2?|LZCNT|POPCNT|MOVBE|F16C"
    r"|3dNOW|ADX|GFNI|V?AES|PCLMUL|VPCLMULQDQ|SHA"
    r"|ARM_FEATURE_(?:SVE2?|ATOMICS|DOTPROD|CRC32|RCPC))(?:__)? "
)
_SIZES = ("-m32", "-m64")


def check(profile: Profile, real_flags: Sequence[str] = ()) -> None:
    """`real_flags` are those that a build was seen to use, which its scripts may have added."""
    if not toolchain.finds(profile, profile.cc):
        return  # a plan needs no compiler, and a build asks for it
    asked = {tuple(profile.all_cflags), tuple(profile.all_cxxflags)}
    for flags in {tuple(real_flags)} if real_flags else asked:
        machine = [flag for flag in flags if flag.startswith("-m")]
        if not (chosen := [f for f in machine if f not in _SIZES and not f.startswith("-mno-")]):
            continue
        here = _allowed(profile, [*(f for f in machine if f in _SIZES), "-march=native"])
        # A compiler that refuses either set says why at the start of the build.
        if here and (lacking := sorted(_allowed(profile, machine) - here)):
            raise InputError(
                f"This processor cannot run code built with profile {profile.name}: "
                f"{' '.join(dict.fromkeys(chosen))} uses {', '.join(lacking)}, which it lacks.",
                'Choose an older march, or "native"; or use --host with a machine that has them.',
            )


def _allowed(profile: Profile, flags: list[str]) -> set[str]:
    return set(_INSTRUCTIONS.findall(toolchain.macros(profile, flags)))
