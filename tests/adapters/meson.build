test('coroutine', executable('coroutine_test', 'coroutine_test.cpp', dependencies: test_dep), suite: 'adapters')

if cpp.has_header('asio/version.hpp', required: tests)
  # g++ warns that ThreadSanitizer does not see Asio's fences. That can add reports, but hides none.
  asio_args = get_option('b_sanitize') == 'thread' ? cpp.get_supported_arguments('-Wno-tsan') : []
  asio_args += get_option('b_sanitize') == 'none' ? [] : ['-DJOBPOOL_TEST_SANITIZED']
  asio_test = executable(
    'asio_test',
    files('asio_context_test.cpp', 'asio_promise_test.cpp', 'asio_test.cpp'),
    cpp_args: asio_args,
    dependencies: test_dep,
    override_options: in_units + ['optimization=0'],
  )
  test('asio', asio_test, suite: 'adapters', timeout: 120)
endif

adapters_prometheus = dependency('prometheus-cpp-core', required: tests)
promtool = find_program('promtool', required: tests)
if adapters_prometheus.found() and promtool.found()
  test(
    'prometheus',
    executable('prometheus_test', 'prometheus_test.cpp', dependencies: [test_dep, adapters_prometheus]),
    env: {'PROMTOOL': promtool.full_path()},
    suite: 'adapters',
  )
endif

# Debian has no package of this, so the other tests do not need it.
opentelemetry = dependency('opentelemetry_api', required: false, include_type: 'system')
if opentelemetry.found()
  opentelemetry_test = executable(
    'opentelemetry_test',
    'opentelemetry_test.cpp',
    dependencies: [test_dep, opentelemetry],
    override_options: ['optimization=0'],
  )
  test('opentelemetry', opentelemetry_test, suite: 'adapters')
endif
