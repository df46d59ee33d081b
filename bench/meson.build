# One program for each pool; run.py builds those that it needs. A peer is used where it is
# installed, so a missing one is never an error.
if not cpp.has_header('CLI/CLI.hpp', required: benchmarks)
  subdir_done()
endif

bench_options = {'build_by_default': benchmarks.enabled()}
bench_harness_dep = declare_dependency(
  link_with: static_library(
    'bench_harness',
    'harness/graph_shapes.cpp',
    'harness/load.cpp',
    'harness/main.cpp',
    'harness/measure.cpp',
    'harness/workloads.cpp',
    kwargs: bench_options,
  ),
  dependencies: threads_dep,
)

bench_peers = {'no_pool': [], 'mutex': [], 'moodycamel': concurrentqueue_dep}

openmp_dep = dependency('openmp', required: false)
if openmp_dep.found()
  bench_peers += {'openmp': openmp_dep}
endif
if cpp.has_header('asio/thread_pool.hpp')
  bench_peers += {'asio': []}
  if cpp.has_header_symbol('asio/co_spawn.hpp', 'asio::co_spawn', args: '-std=c++20')
    bench_peers += {'asio_coroutines': []}
  endif
endif

# Debian packages neither Taskflow nor folly, and its oneTBB is old. run.py reconfigures when this
# prefix changes.
peers_prefix = run_command(
  'sh', '-c', 'printf %s "${JOBPOOL_PEERS_PREFIX:-$CONDA_PREFIX}"',
  check: true,
).stdout()
configure_file(output: 'peers_prefix', command: ['printf', '%s', peers_prefix], capture: true)
peers_include = peers_prefix / 'include'
peers_lib = peers_prefix / 'lib'
peers_link_args = ['-L' + peers_lib, '-Wl,-rpath,' + peers_lib]
fs = import('fs')

# The system's oneTBB stands in where the prefix has none, so run.py reports the version.
if peers_prefix != '' and fs.is_file(peers_include / 'oneapi/tbb/version.h')
  tbb_dep = declare_dependency(
    compile_args: ['-isystem', peers_include],
    link_args: peers_link_args + ['-ltbb'],
  )
else
  tbb_dep = dependency('tbb', version: '>=2021.6', required: false, include_type: 'system')
endif
if tbb_dep.found()
  bench_peers += {'tbb': tbb_dep}
  tbb_version = []
  foreach part : ['MAJOR', 'MINOR']
    tbb_version += cpp.get_define(
      'TBB_VERSION_' + part,
      prefix: '#include <oneapi/tbb/version.h>',
      dependencies: tbb_dep,
    )
  endforeach
  configure_file(
    output: 'tbb_version',
    command: ['printf', '%s', '.'.join(tbb_version)],
    capture: true,
  )
endif

# libstdc++'s parallel algorithms run on whichever oneTBB they find.
if tbb_dep.found() and cpp.has_header('pstl/parallel_backend_tbb.h')
  bench_peers += {'parallel_std': tbb_dep}
endif
if cpp.has_header('boost/sort/parallel_stable_sort/parallel_stable_sort.hpp')
  bench_peers += {'boost_sort': []}
endif

# The recursive loads need the task groups of Taskflow 4.
taskflow_header = 'taskflow/core/task_group.hpp'
if cpp.has_header(taskflow_header)
  bench_peers += {'taskflow': []}
elif peers_prefix != '' and fs.is_file(peers_include / taskflow_header)
  bench_peers += {'taskflow': declare_dependency(compile_args: ['-isystem', peers_include])}
endif
if peers_prefix != '' and fs.is_dir(peers_include / 'folly')
  bench_peers += {
    'folly': declare_dependency(
      compile_args: ['-isystem', peers_include, '-DGLOG_USE_GLOG_EXPORT'],
      link_args: peers_link_args + [
        '-lfolly', '-lglog', '-lgflags', '-lfmt', '-lboost_context', '-ljemalloc',
      ],
    ),
  }
endif

foreach name, library : bench_peers
  executable(
    'bench_' + name,
    'pools' / name + '.cpp',
    dependencies: [bench_harness_dep, library],
    kwargs: bench_options,
  )
endforeach

# For --against, run.py installs another revision of the library under this prefix. Each timed
# program then gets a twin, which differs only in that library and its headers.
revision_prefix = run_command(
  'sh', '-c', 'printf %s "$JOBPOOL_REVISION_PREFIX"',
  check: true,
).stdout()
configure_file(output: 'revision_prefix', command: ['printf', '%s', revision_prefix], capture: true)
bench_libraries = {'': jobpool_dep}
if revision_prefix != ''
  bench_libraries += {
    '_at_revision': declare_dependency(
      compile_args: '-I' + revision_prefix / 'include',
      link_args: revision_prefix / 'lib/libjobpool.a',
    ),
  }
endif

foreach suffix, library : bench_libraries
  programs = {'jobpool': 'speed.cpp', 'scaling': 'scaling.cpp'}
  if suffix == '' or cpp.has_header_symbol(
    'jobpool/jobpool.hpp',
    'jobpool::ForkJoin',
    args: '-std=c++20',
    dependencies: library,
  )
    programs += {'forks': 'forks.cpp'}
  endif
  if suffix == '' or fs.is_file(revision_prefix / 'include/jobpool/lane.hpp')
    programs += {'lanes': 'lanes.cpp', 'timers': 'timers.cpp'}
  endif
  if suffix == '' or fs.is_file(revision_prefix / 'include/jobpool/stream.hpp')
    programs += {'compose': 'compose.cpp'}
    # Callgrind counts these, so they need none of the harness.
    foreach name : cpp.has_header('valgrind/callgrind.h') ? ['paths', 'backlogs'] : []
      executable(
        'bench_' + name + suffix,
        'pools/jobpool' / name + '.cpp',
        dependencies: [threads_dep, library],
        kwargs: bench_options,
      )
    endforeach
  endif
  if suffix == '' or fs.is_file(revision_prefix / 'include/jobpool/graph.hpp')
    programs += {'graphs': 'graphs.cpp'}
  endif
  if suffix == '' or fs.is_file(revision_prefix / 'include/jobpool/scan.hpp')
    programs += {'algorithms': 'algorithms.cpp'}
  endif
  foreach name, source : programs
    executable(
      'bench_' + name + suffix,
      'pools/jobpool' / source,
      dependencies: [bench_harness_dep, library],
      kwargs: bench_options,
    )
  endforeach
endforeach
executable(
  'bench_resources',
  'pools/jobpool/resources.cpp',
  'harness/count_allocations.cpp',
  dependencies: [bench_harness_dep, jobpool_dep],
  kwargs: bench_options,
)
executable(
  'bench_services',
  'pools/jobpool/services.cpp',
  dependencies: jobpool_dep,
  kwargs: bench_options,
)

# Built offline, from where Debian installs Go libraries.
go = find_program('go', required: false)
go_path = '/usr/share/gocode'
if go.found() and fs.is_dir(go_path / 'src/github.com/ivpusic/grpool')
  custom_target(
    'bench_grpool',
    input: 'pools/grpool.go',
    output: 'bench_grpool',
    command: [go, 'build', '-o', '@OUTPUT@', '@INPUT@'],
    env: {
      'GO111MODULE': 'off',
      'GOPATH': go_path,
      'GOCACHE': meson.current_build_dir() / 'go-cache',
    },
    kwargs: bench_options,
  )
endif

subdir('cores')
