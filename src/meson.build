threads_dep = dependency('threads')

# A package, then a bare header (Debian's has no package file), then the wrap.
concurrentqueue_dep = dependency(
  'concurrentqueue',
  required: false,
  allow_fallback: false,
  include_type: 'system',
)
foreach folder : ['', 'moodycamel/', 'concurrentqueue/']
  if not concurrentqueue_dep.found() and cpp.has_header(folder + 'concurrentqueue.h')
    concurrentqueue_dep = declare_dependency()
  endif
endforeach
if not concurrentqueue_dep.found()
  concurrentqueue_dep = dependency('concurrentqueue')
endif

public_include = include_directories('../include')
private_include = include_directories('.')

# All but the operating-system seam, which the deterministic scheduler replaces.
engine_sources = files(
  'admission.cpp',
  'batch.cpp',
  'batch_state.cpp',
  'batch_ticket.cpp',
  'blocked_pushers.cpp',
  'cancel.cpp',
  'config.cpp',
  'core.cpp',
  'default_pool.cpp',
  'dispatcher.cpp',
  'engine.cpp',
  'for_each.cpp',
  'future.cpp',
  'hooks.cpp',
  'job_end.cpp',
  'job_queue.cpp',
  'pipeline.cpp',
  'pool.cpp',
  'result_ticket.cpp',
  'status.cpp',
  'ticket.cpp',
  'wait_group.cpp',
  'wait_list.cpp',
  'worker.cpp',
  'worker_channel.cpp',
)
os_sources = files(
  'os/clock.cpp',
  'os/cpus.cpp',
  'os/mutex.cpp',
  'os/process.cpp',
  'os/stop.cpp',
  'os/thread.cpp',
)

# A new minor version may change the ABI.
version_parts = meson.project_version().split('.')
soversion = version_parts[0] + '.' + version_parts[1]
is_static = get_option('default_library') == 'static'

jobpool_lib = library(
  'jobpool',
  engine_sources + os_sources,
  include_directories: [public_include, private_include],
  dependencies: [threads_dep, concurrentqueue_dep],
  # Without this, position-independent code may not inline the library's own functions.
  cpp_args: cpp.get_supported_arguments('-fno-semantic-interposition'),
  version: meson.project_version(),
  soversion: soversion,
  # A parent project's installed programs need a shared library, and nothing else of ours.
  install: not (meson.is_subproject() and is_static),
)
jobpool_dep = declare_dependency(
  link_with: jobpool_lib,
  include_directories: public_include,
  dependencies: threads_dep,
)
meson.override_dependency('jobpool', jobpool_dep)

if not meson.is_subproject()
  subdir('package')
endif
