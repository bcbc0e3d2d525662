# For consumers that use FetchContent or add_subdirectory. The project itself is built with Meson.
cmake_minimum_required(VERSION 3.18)
project(opcost LANGUAGES CXX)

set(OPCOST_PARTS "" CACHE STRING "Parts wanted besides opcost::opcost: calibrate;cpu;files;gpu;suite;torch")

include(include/package/opcost-parts.cmake)
opcost_add_parts("${CMAKE_CURRENT_SOURCE_DIR}/include" ${OPCOST_PARTS})
