# The manual's programs are compiled by the test, as a reader would, against this build's library.
docs_compiler = cpp.cmd_array() + [
  '-std=c++20',
  '-Wall',
  '-Wextra',
  '-Werror',
  '-I' + meson.project_source_root() / 'include',
]
if get_option('b_sanitize') != 'none'
  docs_compiler += '-fsanitize=' + get_option('b_sanitize')
endif
if get_option('b_coverage')
  docs_compiler += '--coverage'
endif

docs_libraries = [jobpool_lib, '-Wl,-rpath,' + meson.project_build_root() / 'src', '-pthread']
if cpp.find_library('prometheus-cpp-core', required: false).found()
  docs_libraries += '-lprometheus-cpp-core'
endif

test(
  'manual',
  python,
  args: [files('manual_test.py'), docs_compiler, '--', docs_libraries],
  suite: 'docs',
  timeout: 600,
)

examples_test = executable(
  'examples_test',
  'algorithms_test.cpp',
  'basics_test.cpp',
  'composing_test.cpp',
  'forks_test.cpp',
  'graphs_test.cpp',
  'headers_test.cpp',
  'lanes_test.cpp',
  'recipes_test.cpp',
  'service_recipes_test.cpp',
  'sharing_test.cpp',
  'time_test.cpp',
  dependencies: test_dep,
  override_options: in_units + ['optimization=0'],
)
test('examples', examples_test, suite: 'docs')
