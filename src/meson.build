threads_dep = dependency('threads')

subdir('package/needs')

public_include = include_directories('../include')
private_include = include_directories('.')

if host_machine.system() == 'windows'
  os_backend = 'windows'
elif host_machine.system() in ['linux', 'android'] and get_option('os') == 'auto'
  os_backend = 'linux'
else
  os_backend = 'posix'
endif
os_folders = {
  'linux': ['linux', 'posix'],
  'posix': ['portable', 'posix'],
  'windows': ['windows'],
}[os_backend]
# Whatever includes a header of src/ needs these.
os_args = os_backend == 'posix' ? ['-DJOBPOOL_PORTABLE_POSIX'] : []
os_deps = os_backend == 'windows' ? [cpp.find_library('synchronization')] : []

# The deterministic scheduler builds the engine with an os/ of its own.
engine_sources = []
os_sources = []
foreach line : import('fs').read('sources.txt').split('\n')
  path = line.strip()
  parts = path.split('/')
  if path == '' or path.startswith('#')
    continue
  elif parts[0] != 'os'
    engine_sources += files(path)
  elif parts.length() == 2 or parts[1] in os_folders
    os_sources += files(path)
  endif
endforeach

# A new minor version may change the ABI.
version_parts = meson.project_version().split('.')
soversion = version_parts[0] + '.' + version_parts[1]
is_static = get_option('default_library') == 'static'

library_args = os_args + cpp.get_supported_arguments(
  # Without this, position-independent code may not inline the library's own functions.
  '-fno-semantic-interposition',
  # A plug-in that has a "unique" symbol can never be unloaded.
  '-fno-gnu-unique',
  # MSVC would warn of each private member of an exported class whose own type is not exported.
  '/wd4251',
  '/wd4275',
)
if get_option('checks')
  library_args += '-DJOBPOOL_CHECKS'
endif
if os_backend == 'windows' and not is_static
  library_args += '-DJOBPOOL_BUILDING_DLL'
endif
is_elf = host_machine.system() not in ['windows', 'darwin']
exports_map = meson.current_source_dir() / 'package/exports.map'
# If the last unit is full, Meson 1.0's extract_all_objects asks for one more.
unit_size = (engine_sources + os_sources).length() % 16 == 0 ? 17 : 16

jobpool_lib = library(
  'jobpool',
  engine_sources + os_sources,
  include_directories: [public_include, private_include],
  dependencies: [threads_dep, concurrentqueue_dep, os_deps],
  cpp_args: library_args,
  gnu_symbol_visibility: 'inlineshidden',
  link_args: is_elf and not is_static ? ['-Wl,--version-script=' + exports_map] : [],
  link_depends: exports_map,
  # Most of a file's compile time goes to its headers. The tests build the library four times with
  # checks, so those builds share that work.
  override_options: get_option('checks') ? ['unity=on', 'unity_size=@0@'.format(unit_size)] : [],
  version: meson.project_version(),
  soversion: soversion,
  # A parent project's installed programs need a shared library, and nothing else of ours.
  install: not (meson.is_subproject() and is_static),
)
jobpool_dep = declare_dependency(
  link_with: jobpool_lib,
  include_directories: public_include,
  dependencies: [threads_dep, os_deps],
)
# For tests of what a shared library does not export.
jobpool_internal_dep = declare_dependency(
  link_with: is_static ? jobpool_lib : static_library(
    'jobpool_internal',
    objects: jobpool_lib.extract_all_objects(recursive: false),
    build_by_default: false,
  ),
  include_directories: [public_include, private_include],
  compile_args: os_args,
  dependencies: [threads_dep, os_deps],
)
meson.override_dependency('jobpool', jobpool_dep)

if not meson.is_subproject()
  subdir('package')
endif
