# The engine's own sources, built against os/ here wherever it has a header of the same name.
schedules = executable(
  'schedules',
  engine_sources,
  'fiber.cpp',
  'heap.cpp',
  'main.cpp',
  'os/seam.cpp',
  'rig.cpp',
  'scheduler.cpp',
  'strategy.cpp',
  'scenarios/batches.cpp',
  'scenarios/elastic.cpp',
  'scenarios/futures.cpp',
  'scenarios/life.cpp',
  'scenarios/queue.cpp',
  include_directories: [public_include, private_include],
  dependencies: [concurrentqueue_dep, cpp.find_library('dl', required: false)],
  export_dynamic: true,
  override_options: ['optimization=1', 'b_sanitize=none'],
)
test('schedules', schedules, suite: 'schedules', timeout: 900, priority: 10)

seam_test = executable(
  'seam_test',
  'seam_test.cpp',
  include_directories: private_include,
  implicit_include_directories: false,
  dependencies: test_dep,
)
test('seam', seam_test, suite: 'schedules', timeout: 120)
