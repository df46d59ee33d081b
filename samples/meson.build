# Each sample that can be built here, by name. A tool whose libraries are missing is left out.
sample_programs = {}

subdir('checksum')
subdir('pgzip')
subdir('http_server')
subdir('trace')
subdir('redis_worker')
