"""Variadic C functions. A program declares one with the parameters that it means to pass. We know those of libc."""

from __future__ import annotations

from thorin.analysis.c_signature import is_aggregate
from thorin.dialects.math import is_float
from thorin.ir.nodes import Def, Lam
from thorin.ir.source import ThorinError

# ISO C, POSIX, and the extensions of glibc and macOS, by the number of parameters before the `...`.
_VARIADIC = {
    1: "printf scanf wprintf wscanf warn warnx syscall prctl ulimit __isoc99_scanf __isoc23_scanf",
    2: """fprintf sprintf dprintf asprintf fscanf sscanf fwprintf fwscanf swscanf syslog err errx warnc open open64
        fcntl fcntl64 ioctl execl execle execlp sem_open mq_open obstack_printf __printf_chk
        __isoc99_fscanf __isoc99_sscanf __isoc23_fscanf __isoc23_sscanf""",
    3: "snprintf swprintf strfmon openat openat64 semctl makecontext error errc __fprintf_chk",
    4: "strfmon_l mremap clone __sprintf_chk",
    5: "error_at_line __snprintf_chk",
}
_FIXED = {name: count for count, names in _VARIADIC.items() for name in names.split()}


def fixed_parameters(function: Lam, params: list[Def]) -> int | None:
    """How many of `params` come before the `...`. None for any other function, as for a namesake of one of these."""
    if function.fixed is not None:
        if function.fixed > len(params):
            raise ThorinError(f"`{function.name}` has fewer than {function.fixed} parameters", function.span)
        return function.fixed
    count = _FIXED.get(function.name or "")
    if count is None or count > len(params) or any(is_float(type) or is_aggregate(type) for type in params[:count]):
        return None
    return count
