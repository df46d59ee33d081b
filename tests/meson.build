doctest_dep = declare_dependency()

subdir('support')
subdir('api')
subdir('schedules')
subdir('stress')
subdir('adapters')
subdir('install')
if samples.allowed()
  subdir('samples')
endif
