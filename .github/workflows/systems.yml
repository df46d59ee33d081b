# Builds, tests and installs the library on real Linux, macOS and Windows machines.
#
# This workflow has never been run. It has only been checked with actionlint, by
# `./dev test packaging`. docs/systems.md says what has been run on each system.
name: Systems

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  every-check:
    name: Linux, every check
    runs-on: ubuntu-24.04
    # The lint is tied to this release's clang-format and clang-tidy.
    container: debian:12
    timeout-minutes: 60
    steps:
      - name: Install git, so that the checkout has a history
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v5
        with:
          # The programs of earlier releases are taken from the history.
          fetch-depth: 0
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  system:
    name: ${{ matrix.system }}, ${{ matrix.library }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        system: [linux, linux-arm, macos, msvc, mingw]
        library: [static, shared]
        include:
          - {system: linux, runner: ubuntu-24.04, shell: bash}
          - {system: linux-arm, runner: ubuntu-24.04-arm, shell: bash}
          - {system: macos, runner: macos-15, shell: bash}
          - {system: msvc, runner: windows-2022, shell: bash}
          - {system: mingw, runner: windows-2022, shell: 'msys2 {0}'}
    defaults:
      run:
        shell: ${{ matrix.shell }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install the tools for Linux
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y meson ninja-build

      # The library needs the libc++ of LLVM 20 or Xcode 26. Homebrew's is used, as it is newer
      # than the one that comes with this image's default Xcode.
      - name: Install the tools for macOS
        if: matrix.system == 'macos'
        run: |
          brew install llvm meson ninja
          llvm=$(brew --prefix llvm)
          {
            echo "CXX=$llvm/bin/clang++"
            echo "LDFLAGS=-L$llvm/lib/c++ -L$llvm/lib/unwind -lunwind"
          } >>"$GITHUB_ENV"

      - uses: TheMrMilchmann/setup-msvc-dev@v4
        if: matrix.system == 'msvc'
        with:
          arch: x64
      - name: Install the tools for MSVC
        if: matrix.system == 'msvc'
        run: |
          python -m pip install meson ninja
          echo "CXX=cl" >>"$GITHUB_ENV"
          # Git's program of this name would be found before the linker.
          rm /usr/bin/link.exe

      - uses: msys2/setup-msys2@v2
        if: matrix.system == 'mingw'
        with:
          msystem: UCRT64
          pacboy: gcc:p cmake:p meson:p ninja:p pkgconf:p

      # concurrentqueue and doctest are downloaded, as the wraps say.
      - name: Build and test with Meson
        run: |
          meson setup build -Ddefault_library=${{ matrix.library }} -Dchecks=true \
            -Dsamples=disabled -Dbenchmarks=disabled
          meson test -C build --print-errorlogs --suite api

      - name: Install with CMake, and run a program against the result
        run: |
          cmake -GNinja -S . -B build-cmake -DBUILD_SHARED_LIBS=${{ matrix.library == 'shared' }}
          cmake --build build-cmake
          cmake --install build-cmake --prefix "$PWD/build-prefix"
          cmake -GNinja -S tests/test_package -B build-answer -DCMAKE_BUILD_TYPE=Release \
            -DCMAKE_PREFIX_PATH="$PWD/build-prefix"
          cmake --build build-answer
          PATH="$PWD/build-prefix/bin:$PATH" build-answer/answer
