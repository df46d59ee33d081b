# The recipes of docs/integrations.md, against the libraries themselves.
other_libraries = [
  dependency('eigen3', required: tests, include_type: 'system'),
  dependency('fftw3', required: tests),
  cpp.find_library('fftw3_threads', required: tests),
  dependency('libjxl', required: tests),
  dependency('libjxl_threads', required: tests),
]
foreach library : other_libraries
  if not library.found()
    subdir_done()
  endif
endforeach

libraries_test = executable(
  'libraries_test',
  files('eigen_test.cpp', 'fftw_test.cpp', 'jxl_test.cpp'),
  dependencies: [test_dep, other_libraries],
  override_options: in_units + ['optimization=0'],
)
test('other libraries', libraries_test, suite: 'adapters', timeout: 120)
