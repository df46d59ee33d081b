"""The Conan 2 recipe. It packages the files beside it, with the CMake build."""

import re
from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.tools.build import check_min_cppstd
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout
from conan.tools.files import copy, rmdir

required_conan_version = ">=2.3"


class Jobpool(ConanFile):
    name = "jobpool"
    description = "A bounded worker pool for C++20"
    license = "MIT"
    topics = ("thread-pool", "concurrency")

    package_type = "library"
    # Conan replaces these two with objects of its own before it calls any method.
    settings: Any = "os", "arch", "compiler", "build_type"
    options: Any = {"shared": [True, False], "back_end": ["auto", "posix"]}
    default_options = {"shared": False, "back_end": "auto"}
    test_package_folder = "tests/test_package"
    exports_sources = "CMakeLists.txt", "LICENSE", "include/*", "src/*"

    def set_version(self) -> None:
        header = Path(self.recipe_folder, "include/jobpool/version.hpp").read_text()
        [self.version] = re.findall(r'#define JOBPOOL_VERSION "(.*)"', header)

    def config_options(self) -> None:
        if self.settings.os == "Windows":
            del self.options.back_end

    def requirements(self) -> None:
        # No public header includes it, so a consumer is free to use another version.
        self.requires("concurrentqueue/[>=1.0.3 <2]", visible=False)

    def validate(self) -> None:
        check_min_cppstd(self, 20)

    def layout(self) -> None:
        cmake_layout(self)

    def generate(self) -> None:
        toolchain = CMakeToolchain(self)
        queue = Path(self.dependencies["concurrentqueue"].cpp_info.includedirs[0])
        toolchain.cache_variables["JOBPOOL_CONCURRENTQUEUE_DIR"] = queue.as_posix()
        toolchain.cache_variables["JOBPOOL_OS"] = str(self.options.get_safe("back_end", "auto"))
        toolchain.generate()

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self) -> None:
        CMake(self).install()
        package = Path(self.package_folder)
        copy(self, "LICENSE", self.source_folder, str(package / "licenses"))
        # Conan writes its own files for a consumer's build, from package_info.
        for folder in ("lib/cmake", "lib/pkgconfig", "share"):
            rmdir(self, str(package / folder))

    def package_info(self) -> None:
        self.cpp_info.libs = ["jobpool"]
        if self.settings.os in ("Linux", "FreeBSD"):
            self.cpp_info.system_libs = ["m", "pthread"]
        elif self.settings.os == "Windows" and not self.options.shared:
            self.cpp_info.system_libs = ["synchronization"]
