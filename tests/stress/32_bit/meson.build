# An x86-64 kernel runs this compiler's programs directly. Unlike g++-multilib, its Debian package
# does not conflict with other cross compilers.
compiler_32_bit = find_program('i686-linux-gnu-g++', required: tests)
if compiler_32_bit.found()
  foreach time_bits : ['32', '64']
    test(
      'timed waits sleep on 32 bits with a ' + time_bits + '-bit time_t',
      python,
      args: [files('build_and_run.py'), compiler_32_bit.full_path(), time_bits],
      suite: 'stress',
      timeout: 300,
    )
  endforeach
endif
