user_program = executable(
  'user_program',
  'user_program.cpp',
  cpp_args: ['-fsanitize=thread', '-g1'],
  link_args: '-fsanitize=thread',
  dependencies: stress_dep,
  override_options: stress_options,
)
forking_program = executable(
  'forking_program',
  'forking_program.cpp',
  cpp_args: ['-fsanitize=thread', '-g1'],
  link_args: '-fsanitize=thread',
  dependencies: stress_dep,
  override_options: ['optimization=0'],
)

# Linked statically, the library borrows the program's instrumented copies of inline functions. A
# shared one keeps more of its own, so the two can differ.
plain_shared = shared_library(
  'jobpool_plain',
  objects: jobpool_lib.extract_all_objects(recursive: false),
  dependencies: threads_dep,
)
user_program_shared = executable(
  'user_program_shared',
  objects: user_program.extract_all_objects(recursive: false),
  link_args: '-fsanitize=thread',
  link_with: plain_shared,
  dependencies: threads_dep,
)

# Set, so that nothing in the caller's environment suppresses a report.
tsan_env = {'TSAN_OPTIONS': 'halt_on_error=1'}

foreach linkage, program : {'static': user_program, 'shared': user_program_shared}
  test(
    f'P12 a correct program is clean under ThreadSanitizer, @linkage@ library',
    program,
    env: tsan_env,
    suite: 'stress',
    timeout: 300,
  )
endforeach
test(
  'P12 a race between two jobs is still reported',
  python,
  args: [files('expect_race.py'), user_program],
  env: tsan_env,
  suite: 'stress',
  timeout: 120,
)
test(
  'P12 branches and helping callers are clean under ThreadSanitizer',
  forking_program,
  env: tsan_env,
  suite: 'stress',
  timeout: 300,
)
test(
  'P12 a race between two branches is still reported',
  python,
  args: [files('expect_race.py'), forking_program],
  env: tsan_env,
  suite: 'stress',
  timeout: 120,
)
