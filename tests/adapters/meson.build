test('coroutine', executable('coroutine_test', 'coroutine_test.cpp', dependencies: test_dep), suite: 'adapters')

if cpp.has_header('asio/version.hpp', required: tests)
  # g++ warns that ThreadSanitizer does not see Asio's fences. That can add reports, but hides none.
  asio_args = get_option('b_sanitize') == 'thread' ? cpp.get_supported_arguments('-Wno-tsan') : []
  test(
    'asio',
    executable('asio_test', 'asio_test.cpp', cpp_args: asio_args, dependencies: test_dep),
    suite: 'adapters',
  )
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
