# The library's own sources, built against os/ here wherever that has a header of the same name.
schedule_options = in_units + ['optimization=1', 'b_sanitize=none']
schedule_build = {'cpp_args': '-DJOBPOOL_CHECKS', 'override_options': schedule_options}
schedule_include = [include_directories('.'), public_include, private_include]
scheduler = static_library(
  'scheduler',
  'checked.cpp',
  'fiber.cpp',
  'happens_before.cpp',
  'heap.cpp',
  'scheduler.cpp',
  'store_history.cpp',
  'strategy.cpp',
  'weakening.cpp',
  include_directories: schedule_include,
  # In a unit, g++ takes each source for a header, where a file-local type would be a mistake.
  cpp_args: ['-DJOBPOOL_CHECKS', cpp.get_supported_arguments('-Wno-subobject-linkage')],
  # Every step of every schedule runs this code. Position-independent code would not be inlined.
  override_options: schedule_options + ['optimization=2'],
  pic: false,
)
scheduler_dep = declare_dependency(
  link_whole: scheduler,
  dependencies: cpp.find_library('dl', required: false),
)

# A target of its own, so that no unit holds both the engine and a scenario.
scheduled_engine = static_library(
  'scheduled_engine',
  engine_sources,
  include_directories: [include_directories('simple_lock'), schedule_include],
  dependencies: concurrentqueue_dep,
  cpp_args: '-DJOBPOOL_CHECKS',
  override_options: schedule_options + ['unity_size=20'],
  pic: false,
)

schedules = executable(
  'schedules',
  'main.cpp',
  'os/seam.cpp',
  'rig.cpp',
  'simple_lock/mutex.cpp',
  'scenarios/batches.cpp',
  'scenarios/clearing.cpp',
  'scenarios/closing.cpp',
  'scenarios/composed_waits.cpp',
  'scenarios/continuations.cpp',
  'scenarios/costs.cpp',
  'scenarios/delays.cpp',
  'scenarios/elastic.cpp',
  'scenarios/expiry.cpp',
  'scenarios/forks.cpp',
  'scenarios/forks_and_room.cpp',
  'scenarios/front.cpp',
  'scenarios/futures.cpp',
  'scenarios/giving_way.cpp',
  'scenarios/graphs.cpp',
  'scenarios/helping.cpp',
  'scenarios/keys.cpp',
  'scenarios/lanes.cpp',
  'scenarios/joins.cpp',
  'scenarios/lease_effects.cpp',
  'scenarios/leases.cpp',
  'scenarios/life.cpp',
  'scenarios/loops.cpp',
  'scenarios/mixtures.cpp',
  'scenarios/orders.cpp',
  'scenarios/orders_of_leases.cpp',
  'scenarios/orders_of_parts.cpp',
  'scenarios/overflow.cpp',
  'scenarios/passed_over.cpp',
  'scenarios/pausing.cpp',
  'scenarios/queue.cpp',
  'scenarios/races_for_room.cpp',
  'scenarios/rates.cpp',
  'scenarios/retries.cpp',
  'scenarios/shares.cpp',
  'scenarios/thread_ends.cpp',
  'scenarios/ticks.cpp',
  'scenarios/streams.cpp',
  'scenarios/quotas.cpp',
  'scenarios/task_branches.cpp',
  'scenarios/task_ends.cpp',
  'scenarios/tasks.cpp',
  'scenarios/timekeeping.cpp',
  'scenarios/turns.cpp',
  'scenarios/wait_costs.cpp',
  'scenarios/wait_trees.cpp',
  'scenarios/room_news.cpp',
  'scenarios/sleepers_news.cpp',
  'scenarios/waiters_news.cpp',
  'scenarios/promises.cpp',
  'scenarios/sharing.cpp',
  '../stress/waits/plan.cpp',
  '../stress/waits/play.cpp',
  include_directories: [include_directories('simple_lock'), schedule_include],
  link_whole: scheduled_engine,
  dependencies: [scheduler_dep, concurrentqueue_dep],
  export_dynamic: true,
  kwargs: schedule_build,
)
test('schedules', schedules, args: ['--random', '400'], suite: 'schedules', timeout: 900, priority: 10)

lock_schedules = executable(
  'lock_schedules',
  '../../src/os/mutex.cpp',
  'main.cpp',
  'real_lock/futex.cpp',
  'real_lock/scenarios.cpp',
  include_directories: schedule_include,
  dependencies: scheduler_dep,
  kwargs: schedule_build,
)
test('schedules of the real lock', lock_schedules, args: ['--cpus', '2'], suite: 'schedules', timeout: 300)

model_test = executable(
  'model_test',
  'model_test.cpp',
  'simple_lock/mutex.cpp',
  include_directories: [include_directories('simple_lock'), schedule_include],
  link_with: doctest_main,
  dependencies: [scheduler_dep, doctest_dep],
  kwargs: schedule_build,
)
test('memory model', model_test, suite: 'schedules', timeout: 120)

seam_test = executable(
  'seam_test',
  'seam_test.cpp',
  implicit_include_directories: false,
  dependencies: [jobpool_internal_dep, test_dep],
)
test('seam', seam_test, suite: 'schedules', timeout: 120)
