"""What the compiler named by CXX says about the public headers, used rightly and wrongly."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from commands import CONSUMER, ROOT, attempt, run

WARNINGS = ["-Werror", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow"]
# clang 14 knows C++23 only by this name.
STANDARDS = ["c++20", "c++2b"]
THIRD_PARTY = {
    "asio.hpp": "asio.hpp",
    "opentelemetry.hpp": "opentelemetry/version.h",
    "prometheus.hpp": "prometheus/collectable.h",
}

# A misuse, and the condition that the error must name.
WRONG_CALLS = {
    "pool.JobQueue().Push([](int) {})": "kIsCallableWithOrWithoutAStopToken",
    "pool.Submit(42)": "kIsCallableWithOrWithoutAStopToken",
    'batch.Queue([] { return "text"; })': "kResultConvertsTo",
    "Pipeline(pool, [] { return 1; }, twice, sink)": "kSourceReturnsAnOptional",
    "Pipeline(pool, source, [](char*) {}, sink)": "kIsCallableWithOrWithoutAStopToken",
    "Pipeline(pool, source, twice, [](char*) {})": "kSinkTakesWhatWorkReturns",
    "ForEach(pool, numbers, [](char*) {})": "kIsCallableWithAnElement",
    "For(pool, 0, 3, [](char*) {})": "kIsCallableWithAnIndex",
    "ForkJoin(pool, [] {}, [](int) {})": "kIsCallableWithNoArguments",
    "Reduce(pool, numbers, 0, twice)": "kCombinesValuesAndElements",
    "TransformReduce(pool, numbers, 0, std::plus(), source)": "kIsCallableWithAnElement",
    "TransformReduce(pool, numbers, 0, twice, twice)": "kCombinesValuesAndElements",
    "pool.Submit([] { return 1; }).Then([](char*) {})": "kIsCallableWithTheValue",
    "pool.Submit([] { return 1; }).Catch(twice)": "kTurnsAnExceptionIntoTheValue",
    "Stream(pool, [] { return 1; })": "kSourceReturnsAnOptional",
    "Stream(pool, source).Map([](char*) {})": "kIsCallableWithTheValue",
    "Stream(pool, source).Serial([](char*) {})": "kIsCallableWithTheValue",
    "Stream(pool, source).Filter(sink)": "kSaysWhetherToKeepAnItem",
    "Stream(pool, source).Run([](char*) {})": "kSinkTakesWhatWorkReturns",
    "jobpool::Retry(twice)": "kIsCallableWithOrWithoutAStopToken",
    "Sort(pool, numbers, twice)": "kComparesTwoElements",
    "StableSort(pool, numbers, twice)": "kComparesTwoElements",
    "InclusiveScan(pool, numbers, numbers, twice)": "kCombinesValuesAndElements",
    "InclusiveScan(pool, numbers, numbers[0])": "kOutputTakesTheResults",
    "ExclusiveScan(pool, reals, reals, 0)": "kInitHasATypeThatHoldsTheTerms",
    "ExclusiveScan(pool, longs, longs, 0)": "kInitHasATypeThatHoldsTheTerms",
    "FindIf(pool, numbers, sink)": "kSaysWhetherAnElementMatches",
    "FindIf(pool, Endless(), twice)": "kRangeHasAnEnd",
    "CopyIf(pool, numbers, numbers[0], twice)": "kOutputTakesTheResults",
    "For(pool, 0, 3, Serve)": "kIsNotATaskThatWouldNeverRun",
    "ForEach(pool, numbers, Serve)": "kIsNotATaskThatWouldNeverRun",
    "Pipeline(pool, source, Serve, [](auto) {})": "kIsNotATaskThatWouldNeverRun",
    "Pipeline(pool, source, twice, Serve)": "kIsNotATaskThatWouldNeverRun",
    "Pipeline(pool, source, sink, Begin)": "kIsNotATaskThatWouldNeverRun",
    "Stream(pool, source).Map(Serve)": "kIsNotATaskThatWouldNeverRun",
    "Stream(pool, source).Serial(Lend)": "kIsNotATaskThatWouldNeverRun",
    "Stream(pool, source).Run(Serve)": "kIsNotATaskThatWouldNeverRun",
    "ForkJoin(pool, [] {}, Begin)": "kNoneReturnsATaskThatWouldNeverRun",
    "pool.Push([]() -> auto&& { return Lend(); })": "kIfATaskIsReturnedByValue",
    "pool.Submit([] { return 1; }).Then(Lend)": "kIfATaskIsReturnedByValue",
    "pool.Push(Private())": "kOnDroppedIsPublicAndTakesAStatus",
    "pool.Submit(NoStatus())": "kOnDroppedIsPublicAndTakesAStatus",
    "pool.Push(Final())": "kOnDroppedIsPublicAndTakesAStatus",
    "pool.Push(Rvalue())": "kOnDroppedIsPublicAndTakesAStatus",
    "pool.Push(Lazy())": "kOnDroppedIsPublicAndTakesAStatus",
    "jobpool::Retry(Private())": "kOnDroppedIsPublicAndTakesAStatus",
    "pool.Submit([] {}).Then(Private())": "kOnDroppedIsPublicAndTakesAStatus",
    "Stream(pool, [] { return std::optional(NoStatus()); })": "kOnDroppedIsPublicAndTakesAStatus",
    "pool.Submit(AnyShape)": "kResultIsNotSliced",
    "jobpool::Batch<Shape>(pool).Queue(AnyShape)": "kResultIsNotSliced",
    "jobpool::Batch<Shape>(pool).Queue([] { return Square(); })": "kResultIsNotSliced",
    "pool.Submit([] {}).Then(AnyShape)": "kResultIsNotSliced",
    "Stream(pool, source).Map(ShapeOf)": "kResultIsNotSliced",
    "Pipeline(pool, source, ShapeOf, [](const Shape&) {})": "kResultIsNotSliced",
    "Reduce(pool, numbers, Mean(), AddToMean())": "kTermIsAWholeValueOrElseUseTransformReduce",
    "Reduce(pool, reals, 0, std::plus())": "kInitHasATypeThatHoldsTheTerms",
    "Reduce(pool, reals, 0.0F, std::plus())": "kInitHasATypeThatHoldsTheTerms",
    "Reduce(pool, longs, 0, std::plus())": "kInitHasATypeThatHoldsTheTerms",
    "TransformReduce(pool, reals, 0, std::plus(), std::negate())": "kInitHasATypeThatHoldsTheTerms",
}
WRONG_CALL_PROGRAM = """#include <jobpool/coroutine.hpp>
#include <jobpool/jobpool.hpp>
jobpool::Task<> Begin();
jobpool::Task<> Serve(int);
jobpool::Task<>&& Lend(int = 0);
struct Callable { void operator()() const {} };
class Private : public Callable { void OnDropped(jobpool::Status) noexcept; };
struct NoStatus : Callable { void OnDropped() noexcept; };
struct Final final : Callable { void OnDropped(int) noexcept; };
struct Rvalue : Callable { void OnDropped(jobpool::Status) && noexcept; };
struct Lazy : Callable { jobpool::Task<> OnDropped(jobpool::Status) noexcept; };
struct Deaf final : Callable {};
struct Shape { virtual ~Shape(); };
struct Square final : Shape {};
Shape& AnyShape();
Shape& ShapeOf(int);
Square& TheSquare();
struct Mean { long sum, count; };
struct AddToMean { Mean operator()(Mean, int); Mean operator()(Mean, Mean); };
struct Endless { int* begin(); std::unreachable_sentinel_t end(); };
extern double reals[3];
extern long long longs[3];
void Use(jobpool::Pool& pool, jobpool::Batch<int>& batch, int (&numbers)[3],
         std::optional<int> (*source)(), int (*twice)(int), void (*sink)(int)) {
  %s;
}
"""
# Each is close to a misuse, and must compile.
RIGHT_CALLS = [
    "pool.Submit([] { return 1; }).Then(Serve)",
    "jobpool::FuncPool<int>({}, Serve).Invoke(1)",
    "For(pool, 0, 3, [&](int i) { return pool.Submit([i] { return Serve(i); }); })",
    "pool.Push(Deaf())",
    "pool.Push(jobpool::Retry(Callable()))",
    "pool.Push(AnyShape)",
    "pool.Submit(TheSquare)",
    "pool.Submit([] { return Shape(); })",
    "jobpool::Batch<>(pool).Queue(AnyShape)",
    "jobpool::Batch<std::reference_wrapper<Shape>>(pool).Queue(AnyShape)",
    "Reduce(pool, longs, 0.0, std::plus())",
    "Reduce(pool, numbers, false, std::logical_or())",
    "Reduce(pool, numbers, 0U, std::bit_xor())",
    "TransformReduce(pool, numbers, Mean(), AddToMean(), [](int n) { return Mean{n, 1}; })",
]
# Each of these calls passes a string or a container between the program and the library.
LAYOUT_PROGRAM = """#include <jobpool/detail/pool_access.hpp>
#include <jobpool/lane.hpp>
void Use(const jobpool::Options& options, const jobpool::LaneOptions& lane_options) {
  jobpool::Pool pool(options);
  const jobpool::Lane lane(pool, lane_options);
  pool.RunningJobs();
  jobpool::detail::PoolHandle(pool).NamedLanes();
}
"""
# A function that is declared without a body or a mark, and returns a container.
UNMARKED_RETURN = re.compile(
    r"^ *(?:JOBPOOL_API |static )*std::(?:vector|deque|list|\w*map|\w*set)<.*> [A-Z]\w*\([^{;]*;",
    re.MULTILINE,
)
MOST_ERROR_LINES = 30
IS_CLANG = "clang" in os.environ["CXX"]
STANDARD_INCLUDE = re.compile(r"^#include <\w+>", re.MULTILINE)


def compile_text(source: str, *flags: str) -> subprocess.CompletedProcess[str]:
    compiler = os.environ["CXX"]
    return attempt(
        compiler, "-fsyntax-only", f"-I{ROOT / 'include'}", *flags, "-xc++", "-", stdin=source
    )


def is_installed(header: str) -> bool:
    probe = f"#if !__has_include(<{header}>)\n#error\n#endif\n"
    return compile_text(probe).returncode == 0


def precompile_standard_headers(folder: Path) -> Path:
    """Returns a header of those that jobpool.hpp includes, which -include finds precompiled."""
    listed = compile_text("#include <jobpool/jobpool.hpp>\n", "-std=c++20", "-MM").stdout
    ours = [path for path in (ROOT / "include").rglob("*.hpp") if f"/{path.name}" in listed]
    includes = {line for path in ours for line in STANDARD_INCLUDE.findall(path.read_text())}
    header = folder / "standard.hpp"
    header.write_text("\n".join(sorted(includes)) + "\n")
    run(os.environ["CXX"], "-std=c++20", "-xc++-header", header, "-o", f"{header}.gch")
    return header


class Headers(unittest.TestCase):
    def assert_clean(self, source: str) -> None:
        for standard in STANDARDS:
            done = compile_text(source, f"-std={standard}", *WARNINGS)
            self.assertEqual((done.returncode, done.stderr), (0, ""), f"{standard}\n{done.stderr}")

    def test_each_compiles_alone(self) -> None:
        includes = []
        for header in sorted(path.name for path in (ROOT / "include/jobpool").glob("*.hpp")):
            with self.subTest(header):
                if header in THIRD_PARTY and not is_installed(THIRD_PARTY[header]):
                    self.skipTest(f"<{THIRD_PARTY[header]}> is not installed")
                includes.append(f"#include <jobpool/{header}>\n")
                # Both compilers have the same standard library, so one finds what a header lacks.
                if IS_CLANG:
                    done = compile_text(includes[-1], "-std=c++20", *WARNINGS)
                    self.assertEqual((done.returncode, done.stderr), (0, ""), done.stderr)
        self.assertIn("#include <jobpool/jobpool.hpp>\n", includes)
        self.assert_clean("".join(includes))

    @unittest.skipUnless(IS_CLANG, "one compiler is enough")
    def test_each_source_compiles_alone(self) -> None:
        """The tests build the library in units, which hide a missing include. Users do not."""
        folder = tempfile.TemporaryDirectory(prefix="jobpool-sources-")
        self.addCleanup(folder.cleanup)
        standard = str(precompile_standard_headers(Path(folder.name)))
        sources = sorted((ROOT / "src").rglob("*.cpp"))
        self.assertGreater(len(sources), 50)
        for source in sources:
            if source.parent.name == "windows":
                continue
            with self.subTest(str(source.relative_to(ROOT))):
                flags = ["-std=c++20", f"-I{ROOT / 'src'}", "-include", standard]
                if source.parent.name == "portable":
                    flags.append("-DJOBPOOL_PORTABLE_POSIX")
                done = compile_text(f'#include "{source}"\n', *flags)
                self.assertEqual(done.returncode, 0, done.stderr)

    def test_every_source_is_in_the_list_that_both_builds_read(self) -> None:
        lines = (ROOT / "src/sources.txt").read_text().splitlines()
        listed = [ROOT / "src" / line for line in lines if line and not line.startswith("#")]
        self.assertCountEqual(listed, (ROOT / "src").rglob("*.cpp"))

    def test_instantiated_templates_give_no_warning(self) -> None:
        self.assert_clean((CONSUMER / "main.cpp").read_text())

    def test_main_header_needs_no_other_library(self) -> None:
        listed = compile_text("#include <jobpool/jobpool.hpp>\n", "-std=c++20", "-M").stdout
        included = listed.replace(str(ROOT), "")
        self.assertIn("jobpool/pool.hpp", included)
        self.assertNotRegex(included, "asio|prometheus|coroutine|concurrentqueue")

    def assert_one_error(self, source: str, flags: str, expected: str) -> None:
        message = compile_text(source, *flags.split()).stderr
        self.assertEqual(message.count(" error: "), 1, message)
        self.assertIn(expected, message)

    def test_what_cannot_compile_is_told_what_it_needs(self) -> None:
        causes = {
            "-std=c++17": "jobpool needs C++20",
            "-std=c++20 -fno-exceptions": "jobpool needs exceptions",
            "-std=c++20 -DStatus=int": "jobpool needs the name Status",
        }
        for flags, expected in causes.items():
            for header in ("jobpool", "status"):
                with self.subTest(header, flags=flags):
                    self.assert_one_error(f"#include <jobpool/{header}.hpp>\n", flags, expected)

    def test_an_asio_that_takes_no_locks_is_refused(self) -> None:
        if not is_installed("asio.hpp"):
            self.skipTest("<asio.hpp> is not installed")
        flags = "-std=c++20 -DASIO_DISABLE_THREADS"
        self.assert_one_error("#include <jobpool/asio.hpp>\n", flags, "jobpool needs Asio's locks")

    def test_xlibs_macro_is_noticed_between_two_headers(self) -> None:
        source = "#include <jobpool/status.hpp>\n#define Status int\n#include <jobpool/%s.hpp>\n"
        for header in ("jobpool", "coroutine"):
            self.assert_one_error(source % header, "-std=c++20", "jobpool needs the name Status")

    def test_a_program_with_other_layouts_needs_other_symbols(self) -> None:
        def symbols(*flags: str) -> set[str]:
            command = (os.environ["CXX"], "-std=c++20", f"-I{ROOT / 'include'}", *flags)
            assembly = run(*command, "-S", "-o-", "-xc++", "-", stdin=LAYOUT_PROGRAM)
            return set(re.findall(r"\b_ZNK?7jobpool\w+", assembly))

        usual = symbols()
        changes = {
            "-D_GLIBCXX_DEBUG": ["RunningJobs", "NamedLanes"],
            "-D_GLIBCXX_USE_CXX11_ABI=0": ["RunningJobs", "NamedLanes", "4PoolC1", "4LaneC1"],
        }
        for flag, names in changes.items():
            shared = " ".join(symbols(flag) & usual)
            for name in names:
                with self.subTest(flag, name=name):
                    self.assertIn(name, " ".join(usual))
                    self.assertNotIn(name, shared)

    def test_each_function_that_returns_a_container_is_marked(self) -> None:
        for header in (ROOT / "include").rglob("*.hpp"):
            unmarked = UNMARKED_RETURN.findall(header.read_text())
            self.assertEqual(unmarked, [], f"{header.name} needs JOBPOOL_RETURNS_CONTAINER")

    def test_what_only_resembles_a_misuse_compiles(self) -> None:
        done = compile_text(WRONG_CALL_PROGRAM % ";\n".join(RIGHT_CALLS), "-std=c++20")
        self.assertEqual((done.returncode, done.stderr), (0, ""), done.stderr)

    def test_wrong_callable_gets_one_short_error(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="jobpool-headers-")
        self.addCleanup(folder.cleanup)
        # Ours are still read as text, so the messages are those that a user sees.
        flags = ("-std=c++20", "-include", str(precompile_standard_headers(Path(folder.name))))
        for call, expected in WRONG_CALLS.items():
            with self.subTest(call):
                message = compile_text(WRONG_CALL_PROGRAM % call, *flags).stderr
                self.assertEqual(message.count(" error: "), 1, message)
                self.assertRegex(message, f"{expected}<.*evaluated to '?false")
                self.assertLessEqual(len(message.splitlines()), MOST_ERROR_LINES, message)


if __name__ == "__main__":
    unittest.main()
