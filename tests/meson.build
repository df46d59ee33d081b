# A package, then a bare header (Meson finds Debian's package only through cmake), then the wrap.
doctest_dep = dependency('doctest', required: false, allow_fallback: false, include_type: 'system')
if not doctest_dep.found()
  if cpp.has_header('doctest/doctest.h')
    doctest_dep = declare_dependency()
  else
    doctest_dep = dependency('doctest', required: tests, allow_fallback: true)
  endif
endif
if not doctest_dep.found()
  subdir_done()
endif

python = find_program('python3')

# Most of a file's compile time goes to headers and templates that its neighbours use too. So a
# program's files are compiled several to a unit, few enough that one edit is quick to rebuild.
in_units = ['unity=on', 'unity_size=8']

# Some suites call Linux's own interfaces, or compile and run programs with the machine's own tools.
on_linux_itself = host_machine.system() == 'linux' and not meson.is_cross_build()

subdir('support')
subdir('policy')
subdir('state')
subdir('api')
subdir('stress')
if on_linux_itself
  subdir('schedules')
  subdir('adapters')
  subdir('graphviz')
  subdir('debugger')
  subdir('libraries')
  subdir('apple')
  subdir('install')
  subdir('docs')
else
  # The one adapter that needs no other library.
  coroutine_test = executable(
    'coroutine_test',
    'adapters/coroutine_test.cpp',
    dependencies: test_dep,
    override_options: ['optimization=0'],
  )
  test('coroutine', coroutine_test, suite: 'adapters')
endif
if os_backend == 'windows'
  subdir('windows')
endif
if samples.allowed()
  subdir('samples')
endif
