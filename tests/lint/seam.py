"""Finds synchronisation, threads, clock reads and system calls that bypass src/os/.

The deterministic scheduler replaces src/os/, so it cannot see or reorder anything that the
library does by another route. Whatever differs between systems or compilers belongs there too.
"""

import re
from collections.abc import Iterator
from pathlib import Path

# The headers are the parts of the seam that have to be compiled in the user's program.
SEAM = (
    "src/os/",
    "include/jobpool/detail/stop_calls.hpp",
    "include/jobpool/detail/export.hpp",
    "include/jobpool/detail/needs.hpp",
    "include/jobpool/opentelemetry.hpp",
)

# System calls need system headers, so only these may be included. Standard C++ headers, which
# have no dot in their name, are judged by what is used from them.
ALLOWED_HEADERS = re.compile(
    r"[a-z_]+|(.*/)?concurrentqueue\.h|cxxabi\.h|prometheus/.*|(?!boost/).*\.hpp"
)

# Not a member, nor a name in a namespace of ours.
FREE = r"(?<![\w.>:])(?:std)?(?:::)?"

RULES = {
    "a lock": r"\bstd::(\w*mutex|condition_variable\w*|\w+_semaphore|latch|barrier|call_once"
    r"|once_flag|promise|(shared_)?future|packaged_task)\b|\bsem_\w+",
    "an atomic": r"\bstd::(atomic|memory_order)\w*|\b__(atomic|sync|c11_atomic)_\w+|\b_Atomic\b"
    # The exception is the parameter of a deleted copy constructor.
    r"|\bvolatile\b(?! \w+&\) = delete)|\b(asm|__asm__)\b",
    "a thread": r"\bstd::(j?thread|this_thread|async)\b|\b(pthread|thrd)_\w+",
    "a thread-local": r"\b(thread_local|__thread)\b",
    "a stop call": r"\b(stop_callback|request_stop)\b",
    "a clock read": r"(?<!\bos)::\s*now\b|\b(clock_gettime|gettimeofday|timespec_get|__rdtscp?)\b"
    rf"|{FREE}(time|clock)\s*\(",
    # Standard headers leak these declarations, so the rule on includes does not catch them.
    "a system call": rf"{FREE}(syscall|sched_\w+|u?sleep|nanosleep|clock_nanosleep|v?fork|getpid"
    r"|gettid|sysconf|prctl|mmap|munmap|sigaction|sigprocmask|signal|raise|kill|poll|select"
    r"|f?open|read|write|close|pipe|ioctl|[gs]etrlimit)\s*\(|\bstd::([io]?fstream|filesystem)\b",
    "a test of the system": r"\b(_WIN\w+|__(linux|unix|APPLE|ELF|\w*BSD|MINGW\d+|x86_64|i386|arm"
    r"|aarch64)__|_M_[A-Z0-9]+|JOBPOOL_OS_\w+)\b",
    "one compiler's extension": r"\bgnu::\w+|\b(__attribute__|__builtin_\w+|__declspec|__int128"
    r"|no_unique_address)\b|#\s*pragma\s+(GCC|clang|warning)\b",
    "a way to hide the above": r"\busing\s+namespace\s+std\s*;",
}

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"]+)[>"].*', re.MULTILINE)
COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])+'""",
    re.DOTALL,
)


def findings(source: str) -> list[tuple[int, str]]:
    """Returns the line and a description of each escape from the seam in C++ source."""

    def line_of(match: re.Match[str]) -> int:
        return match.string.count("\n", 0, match.start()) + 1

    found = [
        (line_of(match), f"a system header ({match[1]})")
        for match in INCLUDE.finditer(source)
        if not ALLOWED_HEADERS.fullmatch(match[1])
    ]
    code = COMMENT_OR_LITERAL.sub(lambda m: " " + "\n" * m[0].count("\n"), INCLUDE.sub("", source))
    for kind, pattern in RULES.items():
        found += [(line_of(m), f"{kind} ({m[0]})") for m in re.finditer(pattern, code)]
    return sorted(found)


def check(root: Path) -> Iterator[str]:
    """Yields one message for each escape in the library under root."""
    for folder in ("src", "include"):
        for path in sorted((root / folder).rglob("*")):
            name = path.relative_to(root).as_posix()
            if path.suffix in (".cpp", ".hpp", ".h", ".inc") and not name.startswith(SEAM):
                for line, what in findings(path.read_text(encoding="utf-8")):
                    yield f"{name}:{line}: {what} outside src/os/"
