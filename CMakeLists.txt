# The library alone, for FetchContent and add_subdirectory. Meson is the project's own build.
cmake_minimum_required(VERSION 3.24)

file(STRINGS include/jobpool/version.hpp version REGEX "define JOBPOOL_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(jobpool VERSION ${version} LANGUAGES CXX)

find_package(Threads REQUIRED)

find_path(JOBPOOL_CONCURRENTQUEUE_DIR concurrentqueue.h
  PATH_SUFFIXES moodycamel concurrentqueue concurrentqueue/moodycamel
  DOC "The folder that holds moodycamel's concurrentqueue.h")
if(NOT JOBPOOL_CONCURRENTQUEUE_DIR)
  # Download the release that the Meson wrap names.
  foreach(key url hash)
    file(STRINGS subprojects/concurrentqueue.wrap line REGEX "^source_${key} = ")
    string(REPLACE "source_${key} = " "" ${key} "${line}")
  endforeach()
  include(FetchContent)
  # A SOURCE_SUBDIR with no CMakeLists.txt keeps its install rules out of the parent project.
  FetchContent_Declare(concurrentqueue URL ${url} URL_HASH SHA256=${hash} SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(concurrentqueue)
  set(JOBPOOL_CONCURRENTQUEUE_DIR ${concurrentqueue_SOURCE_DIR})
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(jobpool ${sources})
add_library(jobpool::jobpool ALIAS jobpool)
target_compile_features(jobpool PUBLIC cxx_std_20)
# Without this, position-independent code may not inline the library's own functions.
target_compile_options(jobpool PRIVATE -fno-semantic-interposition)
target_include_directories(jobpool PUBLIC include PRIVATE src)
target_include_directories(jobpool SYSTEM PRIVATE ${JOBPOOL_CONCURRENTQUEUE_DIR})
target_link_libraries(jobpool PUBLIC Threads::Threads)
set_target_properties(jobpool PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
