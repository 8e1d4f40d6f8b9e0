cmake_minimum_required(VERSION 3.25)
project(dogear VERSION 0.2.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  message(FATAL_ERROR "GCC 12 miscompiles temporaries in co_await. Use clang 19, or GCC 13 or later.")
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers -Werror)
include_directories(${PROJECT_SOURCE_DIR})

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)

# A library of all sources in these folders, which may be patterns. scripts/lint checks who may include whom.
function(add_sources_library name)
  set(all "")
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(APPEND all ${sources})
  endforeach()
  add_library(dogear_${name} STATIC ${all})
  set_property(GLOBAL APPEND PROPERTY dogear_libraries dogear_${name})
endfunction()

add_subdirectory(protocol)
add_subdirectory(base)
add_subdirectory(storage)
add_subdirectory(proxy)
add_subdirectory(deploy)
add_subdirectory(deploy/static)

enable_testing()
add_subdirectory(tests/unit)
add_subdirectory(tests/simulation)
add_subdirectory(tests/fuzz)
add_subdirectory(tests/benchmarks)
