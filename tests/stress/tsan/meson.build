user_program = executable(
  'user_program',
  'user_program.cpp',
  cpp_args: ['-fsanitize=thread', '-g1'],
  link_args: '-fsanitize=thread',
  dependencies: stress_dep,
  override_options: stress_options,
)
# Set, so that nothing in the caller's environment suppresses a report.
tsan_env = {'TSAN_OPTIONS': 'halt_on_error=1'}

test(
  'P12 a correct program is clean under ThreadSanitizer',
  user_program,
  env: tsan_env,
  suite: 'stress',
  timeout: 300,
)
test(
  'P12 a race between two jobs is still reported',
  python,
  args: [files('expect_race.py'), user_program],
  env: tsan_env,
  suite: 'stress',
  timeout: 120,
)
