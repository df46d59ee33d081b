threads_dep = dependency('threads')
concurrentqueue_dep = declare_dependency()
public_include = include_directories('../include')
private_include = include_directories('.')

# All but the operating-system seam, which the deterministic scheduler replaces.
engine_sources = files(
  'admission.cpp',
  'batch.cpp',
  'batch_state.cpp',
  'batch_ticket.cpp',
  'blocked_pushers.cpp',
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
  'os/atomic.cpp',
  'os/clock.cpp',
  'os/cpus.cpp',
  'os/mutex.cpp',
  'os/process.cpp',
  'os/stop.cpp',
  'os/thread.cpp',
)

jobpool_lib = library(
  'jobpool',
  engine_sources + os_sources,
  include_directories: [public_include, private_include],
  dependencies: [threads_dep, concurrentqueue_dep],
)
jobpool_dep = declare_dependency(
  link_with: jobpool_lib,
  include_directories: public_include,
  dependencies: threads_dep,
)
