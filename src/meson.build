threads_dep = dependency('threads')
concurrentqueue_dep = declare_dependency()
public_include = include_directories('../include')

# All but the operating-system seam, which the deterministic scheduler replaces.
engine_sources = files(
)
os_sources = files(
)

jobpool_dep = declare_dependency(include_directories: public_include, dependencies: threads_dep)
