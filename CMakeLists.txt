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
  include(FetchContent)
  # FetchContent has no public way to ask whether a name has been declared.
  get_property(declared GLOBAL PROPERTY _FetchContent_concurrentqueue_savedDetails DEFINED)
  FetchContent_GetProperties(concurrentqueue)
  if(declared OR concurrentqueue_POPULATED)
    # The parent project has chosen a copy.
    FetchContent_MakeAvailable(concurrentqueue)
    set(JOBPOOL_CONCURRENTQUEUE_DIR ${concurrentqueue_SOURCE_DIR})
  elseif(FETCHCONTENT_SOURCE_DIR_CONCURRENTQUEUE)
    set(JOBPOOL_CONCURRENTQUEUE_DIR ${FETCHCONTENT_SOURCE_DIR_CONCURRENTQUEUE})
  else()
    # Download the release that the Meson wrap names.
    foreach(key url hash)
      file(STRINGS subprojects/concurrentqueue.wrap line REGEX "^source_${key} = ")
      string(REPLACE "source_${key} = " "" ${key} "${line}")
    endforeach()
    # The first declaration of a name wins, so this one leaves the plain name to the parent project.
    # A SOURCE_SUBDIR with no CMakeLists.txt keeps the target and its install rules out as well.
    FetchContent_Declare(jobpool_concurrentqueue
      URL ${url} URL_HASH SHA256=${hash} SOURCE_SUBDIR none)
    FetchContent_MakeAvailable(jobpool_concurrentqueue)
    set(JOBPOOL_CONCURRENTQUEUE_DIR ${jobpool_concurrentqueue_SOURCE_DIR})
  endif()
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
