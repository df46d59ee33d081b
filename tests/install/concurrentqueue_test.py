"""The builds find concurrentqueue where systems put it, and leave a parent project's copy alone.

Nothing is downloaded: an archive in a temporary folder stands in for the upstream release.
"""

import hashlib
import re
import shutil
import tempfile
import unittest
from pathlib import Path

from commands import LIBRARY_ONLY, QUICK_MESON, ROOT, attempt, main, run

LAYOUTS = ["", "moodycamel", "concurrentqueue", "concurrentqueue/moodycamel"]


def include_folders() -> list[Path]:
    """The folders that the compiler searches for system headers, in order."""
    log = attempt("c++", "-E", "-v", "-xc++", "-").stderr
    listing = log.split("#include <...> search starts here:")[1].split("End of search list.")[0]
    return [Path(line.strip()) for line in listing.strip().splitlines()]


class InFolder(unittest.TestCase):
    def setUp(self) -> None:
        self.work = Path(tempfile.mkdtemp(prefix="jobpool-queue-")).resolve()
        self.addCleanup(shutil.rmtree, self.work)
        self.build = self.work / "build"


class Meson(InFolder):
    def without_concurrentqueue(self, folder: Path) -> Path:
        """The folder, or if it holds concurrentqueue, a folder of links to all else in it."""
        hidden = {"concurrentqueue.h", "concurrentqueue", "moodycamel"}
        if not any((folder / name).exists() for name in hidden):
            return folder
        copy = Path(tempfile.mkdtemp(dir=self.work))
        for entry in folder.iterdir():
            if entry.name not in hidden:
                (copy / entry.name).symlink_to(entry)
        return copy

    def test_debian_13_layout_is_found_without_cmake(self) -> None:
        folders = include_folders()
        places = [folder / layout / "concurrentqueue.h" for folder in folders for layout in LAYOUTS]
        installed = [header for header in places if header.exists()]
        if not installed:
            self.skipTest("concurrentqueue is not installed")
        system = self.work / "include"
        (system / "concurrentqueue/moodycamel").mkdir(parents=True)
        shutil.copy(installed[0], system / "concurrentqueue/moodycamel")
        searched = [*map(self.without_concurrentqueue, folders), system]
        # Meson would drop a default folder that is named with -isystem.
        env = {
            "CXXFLAGS": " ".join(["-nostdinc", *(f"-idirafter{folder}" for folder in searched)]),
            "CMAKE": "false",
            "PKG_CONFIG_LIBDIR": str(self.work),
            "PKG_CONFIG_PATH": "",
        }
        options = [*LIBRARY_ONLY, *QUICK_MESON, "--wrap-mode=nofallback"]
        run("meson", "setup", self.build, ROOT, *options, env=env)
        run("meson", "compile", "-C", self.build)
        self.assertTrue((self.build / "src/libjobpool.a").exists())


class CMakeParent(InFolder):
    """A parent project on a system that has no concurrentqueue."""

    ADD_JOBPOOL = "add_subdirectory(jobpool)"
    FETCH = "FetchContent_MakeAvailable(concurrentqueue)"
    USE = "get_target_property(type concurrentqueue TYPE)"

    def setUp(self) -> None:
        super().setUp()
        self.own = self.work / "own"
        self.own.mkdir()
        (self.own / "concurrentqueue.h").touch()
        (self.own / "CMakeLists.txt").write_text("add_library(concurrentqueue INTERFACE)\n")
        self.declare = f'FetchContent_Declare(concurrentqueue SOURCE_DIR "{self.own}")'
        self.archive = Path(shutil.make_archive(str(self.own), "gztar", self.work, "own"))

        jobpool = self.work / "jobpool"
        for folder in ("include", "src"):
            shutil.copytree(ROOT / folder, jobpool / folder)
        shutil.copy(ROOT / "CMakeLists.txt", jobpool)
        (jobpool / "subprojects").mkdir()
        (jobpool / "subprojects/concurrentqueue.wrap").write_text(
            f"source_url = {self.archive.as_uri()}\n"
            f"source_hash = {hashlib.sha256(self.archive.read_bytes()).hexdigest()}\n"
        )

    def configure(self, steps: list[str], *options: str) -> Path:
        """Returns the folder from which jobpool would take the header."""
        start = ["cmake_minimum_required(VERSION 3.24)", "project(p CXX)", "include(FetchContent)"]
        (self.work / "CMakeLists.txt").write_text("\n".join([*start, *steps]))
        run(
            *("cmake", "-GNinja", "-S", self.work, "-B", self.build),
            *options,
            f"-DCMAKE_FIND_ROOT_PATH={self.work / 'nothing'}",
            "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY",
        )
        [folder] = set(re.findall(r"-isystem (\S+)", (self.build / "build.ninja").read_text()))
        self.assertTrue(Path(folder, "concurrentqueue.h").exists())
        return Path(folder)

    def test_parent_that_fetches_it_later_gets_its_target(self) -> None:
        used = self.configure([self.ADD_JOBPOOL, self.declare, self.FETCH, self.USE])
        self.assertTrue(used.is_relative_to(self.build))

    def test_copy_that_the_parent_fetched_earlier_is_used(self) -> None:
        self.archive.unlink()
        used = self.configure([self.declare, self.FETCH, self.ADD_JOBPOOL, self.USE])
        self.assertEqual(used, self.own)

    def test_copy_that_the_parent_declared_earlier_is_used(self) -> None:
        self.archive.unlink()
        used = self.configure([self.declare, self.ADD_JOBPOOL, self.FETCH, self.USE])
        self.assertEqual(used, self.own)

    def test_folder_that_replaces_the_download_serves_both(self) -> None:
        self.archive.unlink()
        steps = [self.ADD_JOBPOOL, self.declare, self.FETCH, self.USE]
        used = self.configure(steps, f"-DFETCHCONTENT_SOURCE_DIR_CONCURRENTQUEUE={self.own}")
        self.assertEqual(used, self.own)


if __name__ == "__main__":
    main()
