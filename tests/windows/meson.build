# What is particular to Windows.
windows_build = {
  'include_directories': include_directories('..'),
  'override_options': ['optimization=0'],
}

windows_test = executable('windows_test', 'windows_test.cpp', dependencies: test_dep, kwargs: windows_build)
test('macros, affinity, stop callbacks and the last error', windows_test, suite: 'windows', timeout: 120)

stop_guard_test = executable(
  'stop_guard_test',
  'stop_guard_test.cpp',
  dependencies: [jobpool_internal_dep, test_main_dep],
  kwargs: windows_build,
)
test('destroying a stop callback', stop_guard_test, suite: 'windows')

if cpp.has_header('asio/version.hpp')
  windows_asio_test = executable(
    'asio_test',
    'asio_test.cpp',
    # Asio 1.22 does not notice by itself that MinGW has threads.
    cpp_args: ['-D_WIN32_WINNT=0x0A00', '-DASIO_HAS_THREADS'],
    dependencies: [test_dep, cpp.find_library('ws2_32'), cpp.find_library('mswsock')],
    kwargs: windows_build,
  )
  test('the two schedulers of Asio', windows_asio_test, suite: 'windows', timeout: 120)
endif

# A DLL would call the system through pointers of its own.
if is_static and host_machine.cpu_family() == 'x86_64'
  standby_test = executable('standby_test', 'standby_test.cpp', dependencies: test_dep, kwargs: windows_build)
  test('a machine that sleeps', standby_test, suite: 'windows')
endif

global_pool_dll = shared_module(
  'global_pool_dll',
  'global_pool_dll.cpp',
  dependencies: jobpool_dep,
  kwargs: windows_build,
)
dll_host = executable('dll_host', 'dll_host.cpp', dependencies: threads_dep, kwargs: windows_build)
foreach scenario : ['unload-at-once', 'unload-when-busy', 'release-and-unload', 'exit-when-busy']
  test(
    'a DLL with a global pool, ' + scenario,
    dll_host,
    args: [global_pool_dll, scenario],
    suite: 'windows',
    timeout: 120,
  )
endforeach
