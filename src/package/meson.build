# What an installed library needs beside it: its headers, a pkg-config file and a CMake package.
install_subdir('../../include/jobpool', install_dir: get_option('includedir'))

# Given the library as its first argument, this would leak private include paths.
import('pkgconfig').generate(
  name: 'jobpool',
  description: 'A bounded worker pool for C++20',
  libraries: [jobpool_lib, threads_dep],
)

# Meson's cmake module needs cmake and exports no target, so the package is written from templates.
cmake_dir = get_option('libdir') / 'cmake/jobpool'
up_to_prefix = '.'
foreach folder : cmake_dir.split('/')
  up_to_prefix = up_to_prefix / '..'
endforeach

foreach name : ['jobpoolConfig.cmake', 'jobpoolConfigVersion.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: {
      'PREFIX': cmake_dir.startswith('/') ? get_option('prefix') : up_to_prefix,
      'INCLUDEDIR': get_option('includedir'),
      'KIND': is_static ? 'STATIC' : 'SHARED',
      'LIBRARY': is_static ? 'libjobpool.a' : 'libjobpool.so.' + soversion,
      'VERSION': meson.project_version(),
    },
    install_dir: cmake_dir,
  )
endforeach
