gdb = find_program('gdb', required: tests)
if gdb.found() and get_option('b_sanitize') == 'none'
  # Only the program has debugging information, as when the library comes from a package.
  stuck = executable(
    'stuck',
    'stuck.cpp',
    dependencies: [support_dep, jobpool_dep],
    override_options: ['debug=true'],
  )
  test(
    'gdb',
    python,
    args: [files('describe_test.py'), gdb.full_path(), stuck],
    suite: 'adapters',
    timeout: 120,
  )
endif
