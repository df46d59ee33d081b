graphviz = find_program('dot', required: tests)
if graphviz.found()
  print_dot = executable(
    'print_dot',
    'print_dot.cpp',
    dependencies: jobpool_dep,
    override_options: ['optimization=0'],
  )
  test(
    'graphviz',
    python,
    args: [files('graphviz_test.py'), print_dot, graphviz.full_path()],
    suite: 'adapters',
    timeout: 120,
  )
endif
