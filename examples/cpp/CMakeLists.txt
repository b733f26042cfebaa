cmake_minimum_required(VERSION 4.4)
project(decay CXX)

find_package(plume 0.1 REQUIRED)
add_executable(decay decay.cpp)
target_link_libraries(decay PRIVATE plume::plume)
