project('doctest', 'cpp', version: '2.5.2')

# The root, so that the header is <doctest/doctest.h> as it is in packages.
doctest_dep = declare_dependency(include_directories: include_directories('.', is_system: true))
