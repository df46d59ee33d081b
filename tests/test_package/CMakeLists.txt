cmake_minimum_required(VERSION 3.24)
project(answer LANGUAGES CXX)

find_package(jobpool REQUIRED)
add_executable(answer main.cpp)
target_link_libraries(answer PRIVATE jobpool::jobpool)
