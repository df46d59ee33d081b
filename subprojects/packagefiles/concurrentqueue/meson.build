project('concurrentqueue', 'cpp', version: '1.0.5')

concurrentqueue_dep = declare_dependency(
  include_directories: include_directories('.', is_system: true),
)
