# The simulated machine of docs/many-cores.md, with one program for each pool. Only g++ instruments
# them. Under another compiler the targets exist for clang-tidy, and many_cores.py refuses them.
if host_machine.system() != 'linux' or host_machine.cpu_family() != 'x86_64'
  subdir_done()
endif

# The compiler reports each access as it would to ThreadSanitizer, whose runtime is not linked. With
# the macro undefined, each library compiles the code that its users run.
instrumented = ['-include', meson.current_source_dir() / 'machine/calls.hpp']
if cpp.get_id() == 'gcc'
  instrumented += [
    '-fsanitize=thread',
    '-U__SANITIZE_THREAD__',
    '--param=tsan-instrument-func-entry-exit=0',
    cpp.get_supported_arguments('-Wno-tsan'),
  ]
endif

# The optimiser decides which accesses there are, so the level is part of the method.
cores_options = {'build_by_default': false, 'override_options': ['optimization=2']}

# This part is not instrumented. A fiber changes the register that a stack protector reads.
cores_machine = static_library(
  'cores_machine',
  'loads/ledger.cpp',
  'loads/main.cpp',
  'machine/fiber.cpp',
  'machine/kernel.cpp',
  'machine/locks.cpp',
  'machine/memory.cpp',
  'machine/sanitizer_hooks.cpp',
  'machine/scheduler.cpp',
  cpp_args: ['-mfsgsbase', '-fno-stack-protector'],
  kwargs: cores_options,
)

# These are the library's own sources, built against stand_ins/ wherever that has the same header.
cores_include = [include_directories('stand_ins'), public_include, private_include]
cores_library = static_library(
  'cores_library',
  engine_sources + os_sources,
  include_directories: cores_include,
  dependencies: concurrentqueue_dep,
  cpp_args: [instrumented, cpp.get_supported_arguments('-fno-semantic-interposition')],
  build_by_default: false,
)

cores_pools = {
  'jobpool': declare_dependency(link_with: cores_library, include_directories: cores_include),
  'mutex': [],
  'moodycamel': concurrentqueue_dep,
}
if 'taskflow' in bench_peers
  cores_pools += {'taskflow': bench_peers['taskflow']}
endif

foreach name, library : cores_pools
  executable(
    'cores_' + name,
    'pools' / name + '.cpp',
    cpp_args: [instrumented, '-DNDEBUG'],
    link_whole: cores_machine,
    dependencies: [library, threads_dep, cpp.find_library('dl', required: false)],
    kwargs: cores_options,
  )
endforeach
