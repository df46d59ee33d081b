test('dev', python, args: files('dev_test.py'), suite: 'install', timeout: 120)

foreach name : ['g++', 'clang++']
  compiler = find_program(name, required: tests)
  if compiler.found()
    test(
      'headers with ' + name,
      python,
      args: files('headers_test.py'),
      env: {'CXX': compiler.full_path()},
      suite: 'install',
      timeout: 600,
    )
  endif
endforeach

has_tools = true
foreach name : ['cmake', 'git', 'meson', 'ninja', 'pkg-config', 'readelf']
  has_tools = find_program(name, required: tests).found() and has_tools
endforeach

if has_tools
  foreach route : ['static_from_archive', 'shared', 'meson_wrap', 'fetch_content']
    test(
      route,
      python,
      args: [files('routes_test.py'), 'Routes.test_' + route],
      env: {'JOBPOOL_VERSION': meson.project_version()},
      suite: 'install',
      timeout: 600,
    )
  endforeach

  test(
    'finding concurrentqueue',
    python,
    args: files('concurrentqueue_test.py'),
    suite: 'install',
    timeout: 600,
  )
endif
