# What only real threads and a real process can show. The suite `random` also works under sanitizers.

stress_dep = declare_dependency(dependencies: [support_dep, jobpool_dep])
# These programs spend their time in the library; optimising them further only slows the build.
stress_options = get_option('optimization') in ['2', '3'] ? ['optimization=1'] : []
if meson.is_cross_build()
  stress_options = ['optimization=0']
endif

stress_cli11 = dependency('CLI11', required: tests, include_type: 'system')
if stress_cli11.found()
  run_flags = static_library(
    'run_flags',
    'run_flags.cpp',
    include_directories: include_directories('..'),
    dependencies: stress_cli11,
    override_options: ['optimization=0'],
  )
  random_test = executable(
    'random_test',
    files('random/caller.cpp', 'random/forks.cpp', 'random/lanes.cpp', 'random/main.cpp', 'random/round.cpp'),
    link_with: run_flags,
    dependencies: stress_dep,
    override_options: in_units + stress_options,
  )
  test('random calls keep the books', random_test, suite: ['stress', 'random'], timeout: 300)

  waits_test = executable(
    'waits_test',
    files('waits/main.cpp', 'waits/plan.cpp', 'waits/play.cpp'),
    link_with: run_flags,
    dependencies: stress_dep,
    override_options: in_units + ['optimization=0'],
  )
  test('random composed waits end', waits_test, suite: ['stress', 'random'], timeout: 300)
endif

# It reads its resident memory from /proc.
if stress_cli11.found() and on_linux_itself
  soak = executable(
    'soak',
    'soak/main.cpp',
    link_with: run_flags,
    dependencies: stress_dep,
    override_options: stress_options,
  )
  test('a short soak loses nothing', soak, args: ['--seconds', '1'], suite: 'stress', timeout: 120)
  benchmark('soak', soak, suite: 'soak', timeout: 0)
endif

# The rest replaces operator new, forks with threads running, limits the address space or brings a
# sanitizer of its own.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

dl_dep = cpp.find_library('dl', required: false)

global_pool = executable(
  'global_pool',
  'process/global_pool.cpp',
  dependencies: stress_dep,
  override_options: ['optimization=0'],
)
test('a global pool drains at exit', global_pool, suite: 'stress', timeout: 120)

endless_recursion = executable(
  'endless_recursion',
  'process/endless_recursion.cpp',
  dependencies: stress_dep,
  override_options: stress_options,
)
test(
  'a job nested past the limit is dropped',
  endless_recursion,
  suite: ['stress', 'stacks'],
  timeout: 120,
)

# On Windows a program's own operator new and CreateThread serve no DLL, not even the C++ library's.
if on_linux_itself or (os_backend == 'windows' and is_static and cpp.get_id() == 'gcc')
  fault_test = executable(
    'fault_test',
    files(
      'faults/algorithm_heap_test.cpp',
      'faults/compose_test.cpp',
      'faults/fault.cpp',
      'faults/fork_heap_test.cpp',
      'faults/graph_heap_test.cpp',
      'faults/heap.cpp',
      'faults/heap_test.cpp',
      'faults/lane_heap_test.cpp',
      'faults/lifecycle_test.cpp',
      'faults/push_test.cpp',
      'faults/schedule_test.cpp',
      'faults/sharing_test.cpp',
      'faults/task_heap_test.cpp',
      'faults/thread_start.cpp',
      'faults/wait_heap_test.cpp',
    ),
    link_args: os_backend == 'windows' ? ['-static'] : [],
    dependencies: [test_dep, dl_dep],
    override_options: in_units + ['optimization=0'],
  )
  test('failed allocations and thread starts', fault_test, suite: 'stress', timeout: 300)
endif

# The rest uses fork, signals, Linux's limits or its loader, and runs the machine's own compilers.
if not on_linux_itself
  subdir_done()
endif

process_test = executable(
  'process_test',
  files(
    'process/branch_exit_test.cpp',
    'process/exit_test.cpp',
    'process/fork_test.cpp',
    'process/limit_test.cpp',
    'process/settings_test.cpp',
    'process/signal_test.cpp',
  ),
  # The portable back end reads no cgroup quota.
  os_backend == 'linux' ? files('process/cpus_test.cpp') : [],
  dependencies: [test_main_dep, jobpool_internal_dep],
  override_options: in_units + ['optimization=0'],
)
test('fork, exit, signals and limits', process_test, suite: 'stress', timeout: 300)

fused_reduce = executable(
  'fused_reduce',
  'fused_reduce.cpp',
  cpp_args: cpp.get_supported_arguments('-march=native', '-ffp-contract=fast'),
  dependencies: test_dep,
  override_options: ['optimization=3'],
)
test('fused arithmetic in a reduction', fused_reduce, suite: 'stress')

thread_limit = executable(
  'thread_limit',
  'process/thread_limit.cpp',
  dependencies: stress_dep,
  override_options: ['optimization=0'],
)
test('a pool survives the limit on threads', thread_limit, suite: 'stress', timeout: 120)

large_thread_locals = executable(
  'large_thread_locals',
  'process/large_thread_locals.cpp',
  dependencies: stress_dep,
  override_options: ['optimization=0'],
)
test('thread-local data takes nothing from the stack', large_thread_locals, suite: 'stress')
test(
  'room kept for libraries takes nothing from the stack',
  large_thread_locals,
  env: {'GLIBC_TUNABLES': 'glibc.rtld.optional_static_tls=0x100000'},
  suite: 'stress',
)

plugin = shared_module(
  'plugin',
  'process/plugin.cpp',
  dependencies: jobpool_dep,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'process/plugin.map',
  link_depends: 'process/plugin.map',
  override_options: stress_options,
)
plugin_host = executable(
  'plugin_host',
  'process/plugin_host.cpp',
  dependencies: [support_dep, dl_dep],
  override_options: ['optimization=0'],
)
test('a plug-in with its own pool is unloaded', plugin_host, args: plugin, suite: 'stress', timeout: 120)

second_copy = shared_module(
  'second_copy',
  'process/second_copy.cpp',
  include_directories: include_directories('..'),
  dependencies: jobpool_dep,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'process/second_copy.map',
  link_depends: 'process/second_copy.map',
  override_options: ['optimization=0'],
)
second_copy_host = executable(
  'second_copy_host',
  'process/second_copy_host.cpp',
  dependencies: [stress_dep, dl_dep],
  override_options: ['optimization=0'],
)
test(
  'a host and a plug-in that each link the library share pools',
  second_copy_host,
  args: second_copy,
  suite: 'stress',
  timeout: 120,
)

subdir('32_bit')

# Coverage counters are themselves a race.
if not get_option('b_coverage') and cpp.has_multi_link_arguments('-fsanitize=thread')
  subdir('tsan')
endif
